import { unique } from '../../core/collections.ts';
import type { Resources } from '../../devices/compile/build.ts';
import { parseDiagnostics } from '../../devices/compile/diagnostics.ts';
import { LEFT_OUT } from '../../devices/compile/missing-headers.ts';
import { shortPath } from '../../system/paths.ts';

const SERIALISED = 'wgmma is serialised, so tensor cores idle between instructions';
const REDEFINES_OURS = /redefinition of macro.*nvrtc_\w+\.h\)$/;

/** ptxas reports these as mere information, though each costs a large part of the speed. */
const PTXAS_NOTES: Record<string, string> = {
  C7504: 'setmaxnreg is ignored, because the kernel calls external code',
  C7508: 'setmaxnreg is ignored: declare __launch_bounds__(threads, 1)',
  C7510: `${SERIALISED}: remove printf, assert and other calls from the kernel`,
  C7511: `${SERIALISED}: there are too few registers, so use a smaller tile`,
  C7512: `${SERIALISED}: there are too few registers, so use a smaller tile`,
  C7513: `${SERIALISED}: its A registers are rewritten while it is in flight`,
  C7514: `${SERIALISED}: its accumulators are read before the wait`,
  C7515: `${SERIALISED}: its accumulators are written before the wait`,
  C7517: 'the compiler added a wgmma wait that the source lacks',
  C7519: 'the compiler added a wgmma fence that the source lacks',
  C7520: `${SERIALISED}: it is under a branch that may diverge, without a fence of its own`,
};

export function warningsOf(
  log: string,
  symbol: string,
  { spillBytes, stackBytes }: Resources,
): string[] {
  const ptxas = log.split('\n').flatMap((line) => {
    const code = /\((C75\d\d)\)/.exec(line)?.[1];
    const another = /function '([^']+)'/.exec(line)?.[1] ?? symbol;
    return code && another === symbol
      ? `${PTXAS_NOTES[code] ?? line.replace(/.*?\(C75\d\d\)\s*/, '')} (${code})`
      : [];
  });
  const source = parseDiagnostics(log)
    .filter(({ message }) => !message.includes(LEFT_OUT) && !REDEFINES_OURS.test(message))
    .map(({ file, line, message }) => `${shortPath(file)}:${line}: ${message}`);
  const local = spillBytes
    ? [
        `${spillBytes} bytes of registers spill to local memory: keep fewer values live, or relax __launch_bounds__`,
      ]
    : stackBytes
      ? [
          `${stackBytes} bytes a thread live in local memory: usually an array with an index that is not a constant`,
        ]
      : [];
  return unique([...local, ...ptxas, ...source]);
}
