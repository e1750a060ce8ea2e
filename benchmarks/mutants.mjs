// Plants one fault at a time in the portable built-ins, and counts those that `kw check` catches on the
// cpu device. With a GPU, compute-sanitizer's three tools get the same mutants, on the same shapes.
import { cpSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { check, loadOperator } from 'kernelwright';
import { parsePairs, resolveShape } from '../dist/core/shape.js';
import { SANITIZER_TOOLS, sanitize } from '../dist/features/check/sanitizer.js';
import { kw, ROOT, work, write } from './support.mjs';

const SUBJECTS = [
  ['reduce', 'reduce', 'tree', 'tree.cu', ['n=100000', 'n=70001']],
  ['gemm', 'gemm', 'naive', 'naive.cu', ['m=70,n=45,k=37,dtype=f32']],
  [
    'gemm',
    'gemm',
    'tiled',
    'tiled.cu',
    [
      'm=128,n=128,k=64,dtype=f32',
      'm=131,n=70,k=37,dtype=f32',
      'm=131,n=70,k=37,dtype=f32,layout=tn',
    ],
  ],
  [
    'attention',
    'attention',
    'naive',
    'naive.cu',
    ['batch=2,heads=3,kvHeads=1,seq=9,kvSeq=21,dim=64,causal=true,lse=true'],
  ],
  [
    'attention',
    'attention',
    'mma',
    'mma.cu',
    ['batch=2,heads=2,kvHeads=1,seq=150,kvSeq=200,dim=64,causal=true,lse=true'],
  ],
  [
    'logp',
    'logp',
    'naive',
    'naive.cu',
    ['tokens=5,vocab=1001,dtype=f32,entropy=true,gradient=true'],
  ],
  [
    'logp',
    'logp',
    'online',
    'online.cu',
    ['tokens=5,vocab=1001,dtype=f32,entropy=true,gradient=true'],
  ],
  ['matvecQ4', 'matvec-q4', 'naive', 'naive.cu', ['m=3,n=37,k=352,group=32']],
];

const MUTATIONS = [
  ['drop a barrier', /__sync(?:threads|warp)\(\);|wait_for_copies<[^>]*>\(\);/g, () => ';'],
  [
    'shift a bound',
    /(?<=\b(?:if|for) \([^{]*) (<|>=) /g,
    (_, sign) => (sign === '<' ? ' <= ' : ' > '),
  ],
  ['swap an index', /(?<=(?:Idx\.[xy]|index) )[/%]/g, (sign) => (sign === '/' ? '%' : '/')],
  ['swap an index', /(?<=Idx\.)[xy]\b/g, (axis) => (axis === 'x' ? 'y' : 'x')],
];

const mutants = SUBJECTS.flatMap(([key, folder, variant, file, shapes]) => {
  const source = readFileSync(join(ROOT, 'src/operators', folder, file), 'utf8');
  return MUTATIONS.flatMap(([kind, pattern, change]) =>
    [...source.matchAll(pattern)].flatMap((match) => {
      const [before, after] = [
        source.slice(0, match.index),
        source.slice(match.index + match[0].length),
      ];
      const start = before.slice(before.lastIndexOf('\n') + 1);
      if (start.includes('//')) return [];
      const line = `${start}«${change(...match)}»${after.split('\n')[0]}`.trim();
      return {
        key,
        folder,
        variant,
        file,
        shapes,
        kind,
        line,
        text: before + change(...match) + after,
      };
    }),
  );
});
const hasGpu = kw('doctor').gpus.length > 0;

async function judge(mutant, i) {
  const { key, folder, variant, file, shapes, text } = mutant;
  cpSync(join(ROOT, 'src/operators', folder), join(work, `${i}`), { recursive: true });
  write(`${i}/${file}`, text);
  write(
    `${i}/mutant.kernel.ts`,
    `import { extendOperator, operators } from 'kernelwright';
    const base = operators.${key};
    export default extendOperator(base, { variants: { mutant: { ...base.variants.${variant}, source: './${file}' } } });`,
  );
  const operator = join(work, `${i}/mutant.kernel.ts`);
  const options = {
    operator,
    variant: 'mutant',
    shape: shapes,
    device: 'cpu',
    timeout: 10,
    outputDir: work,
  };
  const { ok, data } = await check(options);
  mutant.ours = !ok;
  if (!hasGpu) return;
  const declared = await loadOperator(operator);
  const runs = shapes.map((shape, index) => ({
    operator,
    shape: resolveShape(declared, parsePairs(shape)),
    candidate: { variant: 'mutant', knobs: data.results[index].knobs },
  }));
  for (const tool of Object.keys(SANITIZER_TOOLS))
    mutant.sanitizer ||=
      (await sanitize(tool, runs, 1, [], { device: 'cuda', timeoutSeconds: 2 }).catch(() => [tool]))
        .length > 0;
}

const queue = mutants.entries();
await Promise.all(
  Array.from({ length: availableParallelism() }, async () => {
    for (const [i, mutant] of queue) await judge(mutant, i);
  }),
);

const tally = (some) => ({
  mutants: some.length,
  'kw check': some.filter(({ ours }) => ours).length,
  'compute-sanitizer': hasGpu ? some.filter(({ sanitizer }) => sanitizer).length : 'needs a GPU',
});
console.table({
  ...Object.fromEntries(
    MUTATIONS.map(([kind]) => [kind, tally(mutants.filter((own) => own.kind === kind))]),
  ),
  all: tally(mutants),
});
for (const { folder, file, line, sanitizer } of mutants.filter(({ ours }) => !ours))
  console.log(
    `survived${sanitizer ? ', but not compute-sanitizer' : ''}: ${folder}/${file}: ${line}`,
  );
