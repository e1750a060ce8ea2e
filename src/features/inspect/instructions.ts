import { remember } from '../../core/collections.ts';
import { findTool } from '../../devices/cuda/toolkit.ts';
import { type Finished, runProgram } from '../../system/programs.ts';

/** Static counts: how often each appears in the code, not how often it runs. */
export interface InstructionMix {
  total: number;
  /** By opcode and shape, such as `HGMMA.64x256x16`. */
  tensorCore: Record<string, number>;
  fma: number;
  /** By the bytes that one thread moves. */
  globalLoads: Record<string, number>;
  globalStores: Record<string, number>;
  sharedLoads: Record<string, number>;
  /** cp.async and TMA. */
  asyncCopies: number;
  localMemory: number;
  barriers: number;
  /** All of them. A memory access keeps its width, as in `LDG.128`. */
  opcodes: Record<string, number>;
}

const accessBytes = (opcode: string) =>
  Number(/\.(?:[US])?(8|16|64|128|256)\b/.exec(opcode)?.[1] ?? 32) / 8;

export function mixOf(sass: string): InstructionMix {
  const opcodes = [...sass.matchAll(/^\s*\/\*[0-9a-f]{4,}\*\/\s+(?:@!?U?P\w+\s+)?([A-Z][\w.]*)/gm)]
    .map((match) => match[1]!)
    .filter((opcode) => opcode !== 'NOP');
  const matching = (pattern: RegExp) => opcodes.filter((opcode) => pattern.test(opcode));
  const tally = (pattern: RegExp, keyOf: (opcode: string) => string | number) => {
    const counts: Record<string, number> = {};
    for (const key of matching(pattern).map(keyOf)) counts[key] = (counts[key] ?? 0) + 1;
    return counts;
  };
  return {
    total: opcodes.length,
    tensorCore: tally(/^[HQIDB]G?MMA/, (opcode) => opcode.split('.').slice(0, 2).join('.')),
    fma: matching(/^(FFMA|DFMA|HFMA2(?!\.MMA))/).length,
    globalLoads: tally(/^LDG?(\.|$)/, accessBytes),
    globalStores: tally(/^STG?(\.|$)/, accessBytes),
    sharedLoads: tally(/^LDSM?(\.|$)/, (opcode) =>
      opcode.startsWith('LDSM')
        ? 4 * Number(/\.([24])$/.exec(opcode)?.[1] ?? 1)
        : accessBytes(opcode),
    ),
    asyncCopies: matching(/^(LDGSTS|UTMALDG|UTMASTG|UBLKCP)/).length,
    localMemory: matching(/^(LDL|STL)/).length,
    barriers: matching(/^BAR\b/).length,
    opcodes: tally(
      /./,
      (opcode) =>
        opcode.split('.')[0] + (/^(?:LD|ST).*?(\.(?:64|128|256))\b/.exec(opcode)?.[1] ?? ''),
    ),
  };
}

/** A cubin's path follows from its contents, and a plan may launch it many times. */
const listings = new Map<string, Finished>();

/** One kernel's SASS; null where there is no disassembler. */
export function disassemble(cubin: string, symbol: string, ...flags: string[]): string | null {
  const nvdisasm = findTool('nvdisasm');
  if (!nvdisasm) return null;
  const args = ['--print-code', ...flags, cubin];
  const { status, stdout } = remember(listings, args.join(), () => runProgram(nvdisasm, args));
  const section = stdout
    .split(/^\s*\.section\s+/m)
    .find((part) => part.startsWith(`.text.${symbol},`));
  return status === 0 ? (section ?? null) : null;
}
