import { expect, test } from 'vitest';
import { parseSanitizer } from '../dist/features/check/sanitizer.js';

test.each(['have already exited', 'not have entered yet'])(
  "racecheck's access to a block that might %s is a fault",
  (state) => {
    const output = [
      'Potential invalid __shared__ write of size 16 bytes',
      '    at send(float *)+0x90 in sum.cu:31',
      '    by thread (179,0,0) in block (0,0,0)',
      `    Address 0x1000530 is located in a block that might ${state}`,
    ].map((line) => `========= ${line}\n`);
    expect(parseSanitizer(output.join(''), 'racecheck')).toEqual([
      {
        kind: 'nondeterministic',
        message: `racecheck: Potential invalid __shared__ write of size 16 bytes (located in a block that might ${state}) at sum.cu:31.`,
        file: 'sum.cu',
        line: 31,
      },
    ]);
  },
);
