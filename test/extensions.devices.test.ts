import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  failures,
  fixture,
  folder,
  hasCudaCompiler,
  kw,
  lacks,
  onGpu,
  write,
} from './support/kw.ts';

const cwd = folder(fixture('extension'));
const here = (line, env) => kw(`${line} --json`, { cwd, env });
const kernelsOf = ({ data }) => data.kernels.map(({ kernel }) => kernel.replaceAll(' ', ''));

/** Runs init, edits what it wrote, and checks that. */
async function declared(source, edit, flags = '') {
  const written = await here(`init ${source} --force${flags}`);
  const path = join(cwd, written.data.file);
  write(cwd, { [written.data.file]: edit(readFileSync(path, 'utf8')) });
  const checked = await here(`check ${written.data.file} --no-probes`);
  return { written, checked, verdict: [checked.json.error?.message, failures(checked)] };
}
const reference = (body) => (text) => text.replace(/throw new Error.*/, body);

describe.skipIf(onGpu || lacks(hasCudaCompiler))('inspect', () => {
  const toolkit = process.env.KW_TEST_TOOLKITS?.split(':')[0];

  test.each([{}, { CXX: 'clang++', ...(toolkit && { KW_CUDA_HOME: toolkit }) }])(
    'tells overloads and specialisations apart, with %o',
    async (env) => {
      expect(kernelsOf(await here('inspect csrc/overloads.cu', env))).toEqual([
        'lab::twice(constfloat*,float*,int)',
        'lab::twice(const__half*,__half*,int)',
        'lab::fill<float>(float*)',
        'lab::fill<double>(double*,lab::Factor)',
        'lab::special<int>',
      ]);
    },
  );

  test('follows functions, enums and enable_if among the arguments of a template', async () => {
    const inspected = await here('inspect csrc/serving.cu');
    expect(inspected.data.skipped).toEqual([]);
    expect(kernelsOf(inspected)).toEqual(
      expect.arrayContaining([
        'serve::activate<float,serve::relu<float>,serve::Store::kScaled>',
        'serve::clear<c10::BFloat16,8>',
        'serve::clear<float,0>',
        'serve::apply<serve::Negate>',
      ]),
    );
  });

  test("finds an instance of a library's own types, and keeps what its traits ask about", async () => {
    write(cwd, {
      'library.cu': `#include "absent.h"
namespace library {
namespace shapes { template <int N> struct Square { static constexpr int SIDE = N; }; }
template <class T> auto side_of(T*) -> shapes::Square<T::SIDE>;
template <class T> __global__ void run(int* y) { *y = decltype(side_of((T*)0))::SIDE; }
}
void launch(int* y) { library::run<library::shapes::Square<4>><<<1, 1>>>(y); }`,
    });
    expect(kernelsOf(await here('inspect library.cu'))).toEqual([
      'library::run<library::shapes::Square<4>>',
    ]);
  });

  test('names the header that hides the launches, and then finds them', async () => {
    expect((await here('inspect csrc/dispatched.cu')).json.error).toMatchObject({
      message: expect.stringContaining('needs the header widths.h'),
      fix: expect.stringContaining('-I include'),
    });
    expect(kernelsOf(await here('inspect csrc/dispatched.cu -I include')).sort()).toEqual(
      ['double,1', 'double,4', 'float,1', 'float,4'].map((values) => `clear<${values}>`),
    );
  });

  test('names every folder of headers at once, each the nearest in the repository', async () => {
    const deep = 'repo/csrc/ops/rows/forward';
    write(cwd, {
      'repo/.git/HEAD': '',
      'repo/csrc/common/tile.h':
        '#include <cuda/lanes.h>\n#include "stdint.h"\nconstexpr int TILE = 2 * LANES;',
      'repo/test/mock/stdint.h': '#error not the real one',
      'repo/archive/tile.h': '#error another target',
      'repo/include/cuda/lanes.h': 'constexpr int LANES = 32;',
      [`${deep}/fill.cu`]: '#include "tile.h"\n__global__ void fill(int* y) { *y = TILE; }',
    });
    const { fix } = (await here(`inspect ${deep}/fill.cu`)).json.error;
    const flags = fix.match(/-I repo[\w/]*/g);
    expect(flags).toEqual(['-I repo/csrc/common', '-I repo/include']);
    expect(kernelsOf(await here(`inspect ${deep}/fill.cu ${flags.join(' ')}`))).toEqual(['fill']);
  });

  test('guesses an instance that nothing launches, and warns of nothing that it left out', async () => {
    write(cwd, {
      'unused.cu': `#include <torch/all.h>
__device__ void unused(float* y) {
#pragma unroll
  for (int i = 0; i < 4; i++) y[i] = 0;
}
template <typename T, int THREADS, bool ADDS> __global__ void fill(T* y) { *y = THREADS + ADDS; }`,
    });
    const inspected = await here('inspect unused.cu');
    expect(kernelsOf(inspected)).toEqual(['fill<float,256,false>']);
    expect(inspected.stderr).toContain('is a guess');
    expect(JSON.stringify(inspected.data)).not.toContain('pragma');
  });

  test("guesses a header's template only where it is asked for, or is all that there is", async () => {
    write(cwd, {
      'tools.cuh': 'template <typename T> __global__ void clear(T* y) { *y = 0; }',
      'both.cu': '#include "tools.cuh"\n__global__ void one(int* y) { *y = 1; }',
      'only.cu': '#include "tools.cuh"',
    });
    const both = await here('inspect both.cu');
    expect(kernelsOf(both)).toEqual(['one']);
    expect(both.data.skipped).toMatchObject([{ variant: 'clear' }]);
    for (const words of ['both.cu --kernel clear', 'only.cu'])
      expect(kernelsOf(await here(`inspect ${words}`))).toEqual(['clear<float>']);
  });

  test('takes a flag, and finds the instances of constrained templates', async () => {
    write(cwd, {
      'modern.cu': `#include <concepts>
template <class T> concept Small = sizeof(T) < 9;
template <std::integral T> __global__ void zero(T* y) { *y = 0; }
template <class T, int N> requires Small<T> __global__ void fill(T* y) { *y = N; }
void launch(short* y) { zero<<<1, 1>>>(y); fill<short, 3><<<1, 1>>>(y); }`,
    });
    const [flag] = (await here('inspect modern.cu')).json.error.fix.match(/--compiler-flag\S+/);
    expect(kernelsOf(await here(`inspect modern.cu ${flag}`))).toEqual([
      expect.stringMatching(/^zero<short/),
      expect.stringMatching(/^fill<short.*,3>/),
    ]);
    expect((await here(`inspect gemm ${flag}`)).json.error.fix).toContain('`flags`');
  });

  test.each([
    ['calls into another file', 'extern __device__ int far(int);', '*y = far(*y);'],
    ['launches another', 'extern __global__ void far(int*);', 'far<<<1, 1>>>(y);'],
  ])('takes a kernel that %s', async (_, before, body) => {
    write(cwd, { 'near.cu': `${before}\n__global__ void work(int* y) { ${body} }` });
    const inspected = await here('inspect near.cu');
    expect(kernelsOf(inspected)).toEqual(['work']);
    expect(inspected.stderr).toContain('-rdc=true');
  });

  test('says what replaces a vote that only the assembler refuses', async () => {
    write(cwd, { 'vote.cu': '__global__ void work(int* y) { *y = __any(*y); }' });
    expect((await here('inspect vote.cu')).json.error.fix).toContain('_sync');
  });

  test.each([
    ['', 'float'],
    ['#include <torch/extension.h>', 'c10::Half'],
  ])('takes an older standard, after "%s"', async (before, type) => {
    write(cwd, {
      'old.cu': `${before}
template <class T> __global__ void copy(T* y) { y[0] = y[1]; }
void launch(${type}* y) { copy<<<1, 1>>>(y); }`,
    });
    const inspected = await here('inspect old.cu --compiler-flag=-std=c++11');
    expect(kernelsOf(inspected)).toEqual([`copy<${type}>`]);
    expect(inspected.stderr).not.toContain('guess');
  });

  test.each(['config.h.in', 'config.h.cmake', 'config.in'])(
    'says that the build writes a missing header from %s',
    async (template) => {
      const project = folder({
        LICENSE: '',
        [`cmake/${template}`]: '#define WIDTH @WIDTH@',
        'src/a.cu': '#include "app/config.h"\n__global__ void work(int* y) { *y = WIDTH; }',
      });
      const { json } = await kw('inspect src/a.cu --json', { cwd: project });
      expect(json.error.fix).toContain(`writes it from cmake/${template}`);
    },
  );

  test("lets a file give one of the toolkit's type names to another type", async () => {
    write(cwd, {
      'alias.cu': `#include <cuda_fp16.h>
using __nv_bfloat162 = __half2;
__global__ void copy(__nv_bfloat162* y) { y[0] = y[1]; }`,
    });
    expect(kernelsOf(await here('inspect alias.cu'))).toEqual(['copy']);
  });

  test('leaves out only the kernel that needs more of PyTorch', async () => {
    const inspected = await here('inspect csrc/rows.cu');
    expect(kernelsOf(inspected)).toEqual(['summarise<c10::Half>']);
    expect(inspected.data.skipped).toMatchObject([
      { variant: 'draw', note: expect.stringMatching(/part of PyTorch.*PhiloxCudaState/) },
    ]);
    expect((await here('inspect csrc/rows.cu --kernel draw')).status).toBe(3);
    write(cwd, {
      'slip.cu': '#include <torch/all.h>\n__global__ void k(float* y) { *y = at::Half(missing); }',
    });
    expect((await here('inspect slip.cu')).json.error.code).toBe('compile-error');
  });

  test("names the macro that turns the kernels on, and keeps a project's string.h from the system", async () => {
    write(cwd, {
      'util/string.h':
        '#pragma once\n#include <string>\ninline std::string shout() { return "!"; }',
      'off.cu': `#include "util/string.h"
#include "absent.h"
#include <cstring>
#if defined(WITH_GPU) // as its build says
__global__ void clear(float* y) { *y = std::char_traits<char>::eof(); }
#endif`,
    });
    expect((await here('inspect off.cu')).json.error.fix).toContain('-D WITH_GPU=1');
    expect(kernelsOf(await here('inspect off.cu -D WITH_GPU=1'))).toEqual(['clear']);
  });

  test("takes CUB's older operators, and asks for a macro that the build sets", async () => {
    write(cwd, {
      'top.cu': `#include <cub/block/block_reduce.cuh>
__global__ void top(float* x) {
  __shared__ cub::BlockReduce<float, WIDTH>::TempStorage space;
  x[0] = cub::BlockReduce<float, WIDTH>(space).Reduce(x[threadIdx.x], cub::Max());
}`,
    });
    expect((await here('inspect top.cu')).json.error.fix).toContain('-D WIDTH=');
    expect(kernelsOf(await here('inspect top.cu -D WIDTH=64'))).toEqual(['top']);
  });
});

test('an overloaded kernel is declared by its parameters', async () => {
  const edit = (text) =>
    reference('for (let i = 0; i < n; i++) y[i] = 2 * x[i];')(text).replace('n: 1000', 'n: 200');
  expect((await declared('csrc/overloads.cu', edit, ' --kernel twice')).verdict).toEqual([
    undefined,
    [],
  ]);
  const { checked } = await declared(
    'csrc/overloads.cu',
    (text) => edit(text).replace(/twice\(.*\)'/, "twice'"),
    ' --kernel twice',
  );
  expect(checked.json.error.fix).toContain('lab::twice(const __half*, __half*, int)');
});

test("accessors, atomics and reductions give PyTorch's results", async () => {
  const sums = `for (let row = 0; row < rows; row++) {
      const own = [...x.subarray(row * columns, (row + 1) * columns)];
      sums[row] = own.reduce((a, b) => a + b);
      tops[row] = Math.max(tops[row], ...own);
      positives[row] += own.filter((value) => value > 0).length;
    }`;
  const edit = (text) =>
    reference(sums)(text)
      .replace(/(sums: \{ role: '\w+', dtype: '\w+'), shape: \[.*?\]/, '$1, shape: [rows]')
      .replace(
        /(tops|positives): \{ role: '\w+', (dtype: '\w+'), shape: \[.*?\]/g,
        "$1: { role: 'inout', $2, shape: [rows]",
      )
      .replace(/grid: .*/, 'grid: [rows],')
      .replace(/block: .*/, 'block: [columns],');
  expect((await declared('csrc/rows.cu', edit)).verdict).toEqual([undefined, []]);
});

test("PyTorch's 8-bit floats round as the checker's do", async () => {
  const { verdict } = await declared('csrc/serving.cu', reference('y.set(x);'), ' --kernel narrow');
  expect(verdict).toEqual([undefined, []]);
});

// NVIDIA's own header does not survive such a macro. The cpu device's must.
const HEADER_THEN_MACRO = ['#include <cooperative_groups.h>', '#define T float'];

test('records, enums and macros named like our own words are declared, past a launcher that cannot link', async () => {
  write(cwd, {
    'points.cu': `#define THREADS 32
${(onGpu ? HEADER_THEN_MACRO : HEADER_THEN_MACRO.toReversed()).join('\n')}
typedef enum { KEEP, FLIP } Mode;
struct Point { T x, y; };
__global__ void swap(const Point* from, Point* to, Mode mode, int n) {
  const int i = cooperative_groups::this_grid().thread_rank();
  if (i < n) to[i] = mode == KEEP ? Point{from[i].y, from[i].x} : from[i];
}
void note(const char* text);
void launch(const Point* from, Point* to, Mode mode, int n) {
  note("swapping");
  swap<<<(n + THREADS - 1) / THREADS, THREADS>>>(from, to, mode, n);
}`,
  });
  const { written, verdict } = await declared(
    'points.cu',
    reference('for (let i = 0; i < to.length; i++) to[i] = from[i ^ 1];'),
  );
  expect(written.stderr).toMatch(/launcher launch does not build.*note/);
  expect([written.data.launchers, ...verdict]).toEqual([[], undefined, []]);
});

test.each([
  ['exit(4)', /ended the process \(exit status 4\)/],
  ['throw std::invalid_argument("odd")', /threw "odd"/],
])("a launcher's %s is not blamed on its indexing", async (refusal, message) => {
  write(cwd, {
    'picky.cu': `#include <cstdlib>
#include <stdexcept>
__global__ void clear(float* out) { out[threadIdx.x] = 0; }
void launch(float* out, int n) {
  if (n % 256) ${refusal};
  clear<<<1, n>>>(out);
}`,
  });
  const { checked } = await declared('picky.cu', reference('out.fill(1);'));
  expect(checked.data.results[0].faults[0].message).toMatch(message);
});
