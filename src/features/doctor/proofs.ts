/** Proves by doing: compiles and runs a kernel, and reads a counter. */

import { type Problem, toProblem } from '../../core/errors.ts';
import { TIERS } from '../../core/tiers.ts';
import { hasHostCompiler, hostCompiler } from '../../devices/cpu/toolchain.ts';
import { findLibrary, findTool } from '../../devices/cuda/toolkit.ts';
import { COUNTERS_DENIED_FIX } from '../../formats/profiles.ts';
import { callUnder } from '../../runtime/worker/client.ts';
import { tempFolder } from '../../system/files.ts';
import { lastLines } from '../../system/programs.ts';
import { ask, type Check, DOCTOR_JOBS, failed, found, type Patience } from './checks.ts';
import { headerFolder } from './tools.ts';

const COUNTER = 'smsp__inst_executed.sum';
const HEADERS_FIX =
  "Install the headers of NVRTC's own major version: the toolkit, conda-forge's cuda-cudart-dev and cuda-cccl, or the runtime wheel.";

/** The `kernel` and `headers` checks. With no `device`, the probe is only compiled, for an H100. */
export async function kernelChecks(
  device: string | undefined,
  driverMajor: number | undefined,
  patience: Patience,
): Promise<[Check, Check]> {
  using cache = tempFolder();
  const attempt = (headers: boolean) => {
    const options = { headers, cache: cache.path };
    return device
      ? ask('The driver or the compiler', DOCTOR_JOBS.probe, options, patience, device)
      : ask(
          'The compiler',
          DOCTOR_JOBS.compileProbe,
          { ...options, capability: TIERS.h100!.target.capability },
          patience,
        );
  };
  const withHeaders = await attempt(true);
  // Kernelwright's own kernels need no toolkit headers, so those may be all that is wrong.
  const installed = Boolean(findLibrary('nvrtc') ?? findTool('nvcc'));
  const lacksHeaders = (problem?: Problem) =>
    installed && (problem?.code === 'compile-error' || problem?.code === 'no-compiler');
  const { value: compiler, problem } = lacksHeaders(withHeaders.problem)
    ? await attempt(false)
    : withHeaders;
  if (problem) {
    const absent = !device && !installed;
    const kernel = { ...failed('kernel', problem), ...(absent && { status: 'warn' as const }) };
    return [kernel, found('headers', 'skip', 'No kernel could be proved.')];
  }
  const done = device
    ? `compiled with ${compiler}, and ran on ${device}`
    : `compiled with ${compiler}; there is no GPU to run it`;
  const kernel = found('kernel', 'ok', `an fp16 kernel ${done}`, { version: compiler });
  if (withHeaders.problem) {
    const message = `cuda_fp16.h does not compile, so kernels that include it will not: ${lastLines(withHeaders.problem.message, 2).replace(/\s+/g, ' ').slice(0, 200)}`;
    return [kernel, found('headers', 'warn', message, { fix: HEADERS_FIX })];
  }
  return [
    kernel,
    found('headers', 'ok', `cuda_fp16.h compiles with ${compiler}`, {
      path: headerFolder(compiler, driverMajor),
    }),
  ];
}

export async function counterCheck(
  ncu: string,
  device: string,
  { seconds, signal }: Patience,
): Promise<Check> {
  const flags = ['--clock-control', 'none', '--metrics', COUNTER, '--print-units', 'base'];
  const { stdout, stderr } = await callUnder(
    [ncu, ...flags],
    DOCTOR_JOBS.probe,
    { headers: false },
    { device, signal, timeoutSeconds: seconds },
  );
  const output = stdout + stderr;
  const value = new RegExp(`${COUNTER}\\s+inst\\s+([\\d,]+)`).exec(output)?.[1];
  if (value) return found('counters', 'ok', `ncu counted ${value} instructions in the probe`);
  if (output.includes('ERR_NVGPUCTRPERM')) {
    const message =
      'Denied to this user (ERR_NVGPUCTRPERM). Timing still works, and `kw profile` says what it lacks.';
    return found('counters', 'warn', message, { fix: COUNTERS_DENIED_FIX });
  }
  const said = /==ERROR== (.*)/.exec(output)?.[1] ?? (lastLines(output, 1) || 'no answer in time');
  const fix =
    'Use an ncu that supports this GPU and driver, and stop other profilers, such as DCGM.';
  return found('counters', 'warn', `ncu read no counter: ${said.slice(0, 200)}`, { fix });
}

export async function hostCheck(patience: Patience): Promise<Check> {
  const { problem } = await ask(
    'The C++ compiler',
    DOCTOR_JOBS.probe,
    { headers: true },
    patience,
    'cpu',
  );
  if (problem) {
    const absent = problem.code === 'unsupported' || !hasHostCompiler();
    return { ...failed('host-compiler', problem), ...(absent && { status: 'warn' as const }) };
  }
  try {
    const { path, version } = hostCompiler();
    return found('host-compiler', 'ok', `${version}: the fp16 kernel ran on the cpu device`, {
      path,
      version,
    });
  } catch (error) {
    return failed('host-compiler', toProblem(error));
  }
}
