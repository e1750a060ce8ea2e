import { expect, test } from 'vitest';
import { declaredFunctions, programFor, resultsIn } from '../support/device-functions.ts';
import { folder, kw } from '../support/kw.ts';

/** CUDA promises these only to within some units in the last place. Every other must give the same bits. */
const APPROXIMATE =
  /exp|log|sin|cos|tan|pow|erf|gamma|cbrt|hypot|norm|bessel|^[jy][01n]f?$|^h2?(rcp|r?sqrt)|^rsqrt|fdivide|__h2?div/;

function toleranceOf(name, result) {
  if (!APPROXIMATE.test(name) || /^(l?dexp|i?logb)/.test(name)) return 0;
  if (/bfloat/.test(result)) return 2 ** -6;
  if (/half/.test(result)) return 2 ** -9;
  return result === 'double' ? 1e-11 : name.startsWith('__') ? 2e-3 : 1e-5;
}

test('every scalar function of the toolkit gives the same on the cpu device as on the GPU', async () => {
  const functions = declaredFunctions();
  const cwd = folder({ 'all.cu': programFor(functions) });
  const runs = await Promise.all(
    ['cpu', 'cuda'].map((device) => kw(`run all.cu --device ${device}`, { cwd })),
  );
  expect(runs.map(({ status, stderr }) => status && stderr)).toEqual([0, 0]);
  const [cpu, gpu] = runs.map(({ stdout }) => resultsIn(stdout));
  expect([cpu.size, gpu.size]).toEqual([functions.size, functions.size]);
  const differences = [...functions].flatMap(([key, { name, result }]) => {
    const tolerance = toleranceOf(name, result);
    const differs = (value, i) => {
      const own = cpu.get(key)[i];
      // The toolkit's jnf gives NaN at 0, where the function is 0.
      if (/^jnf?$/.test(name) && own === 0) return false;
      return (
        !Object.is(own, value) &&
        !(tolerance && Math.abs(own - value) <= tolerance * (Math.abs(value) + 0.05))
      );
    };
    const at = gpu.get(key).flatMap((value, i) => (differs(value, i) ? i : []));
    return at.length
      ? `${key} x${at.length} [${at[0] / 2}] ${cpu.get(key)[at[0]]} != ${gpu.get(key)[at[0]]}`
      : [];
  });
  expect(differences.join('\n')).toBe('');
});
