export type FaultKind =
  | 'wrong-value'
  | 'unwritten'
  | 'out-of-bounds'
  | 'input-modified'
  | 'nondeterministic'
  | 'crash'
  | 'timeout'
  | 'vacuous-check'
  | 'race'
  | 'barrier'
  | 'uninitialised'
  | 'misaligned'
  | 'false-timing'
  | 'launch';

export interface Fault {
  kind: FaultKind;
  message: string;
  tensor?: string;
  /** How many elements are at fault, and where they lie. */
  count?: number;
  pattern?: string;
  kernel?: string;
  /** Where in the source, if that is known. */
  file?: string;
  line?: number;
  /** The second place of a race or of mismatched barriers. */
  other?: { file: string; line: number };
  /** For a fault in a function that a kernel calls, the kernel's own line. */
  call?: { file: string; line: number };
}

/** What a probe found: a fault on an input, a shape or a knob value that nobody declared. */
export interface Weakness extends Fault {
  /** What was tried, in words. */
  probe: string;
  /** The command that shows it again, on the smallest case found. */
  reproduce: string;
}

export const faultLines = (faults: readonly Fault[]): string[] =>
  faults.map(
    ({ kind, message, file, line }) => `${kind}: ${file ? `${file}:${line}: ` : ''}${message}`,
  );
