import type { Fault } from '../../core/faults.ts';
import type { AccessCount, LaunchNotice } from '../../devices/backend.ts';
import type { Context } from '../../runtime/command.ts';
import { type Finished, runProgramAsync } from '../../system/programs.ts';

/** What a device learns from running a program. */
export interface ProgramRun extends Finished {
  faults: Fault[];
  launches: LaunchNotice[];
  launchCount: number | null;
  accesses: AccessCount[];
  notCovered: string[];
}

/** Runs it in the working folder, passing its output on as it comes. It ends if this process does. */
export const runStreaming = (
  program: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  context: Context,
): Promise<Finished> =>
  runProgramAsync(program, args, {
    env: { ...process.env, ...env, KW_RUN_PARENT: String(process.pid) },
    signal: context.signal,
    stdio: [context.interactive ? 'inherit' : 'ignore', 'pipe', 'pipe'],
    echo: (text, stream) =>
      stream === 'stdout' ? context.print(text) : context.printError?.(text),
  });
