// What the cpu device costs: a build and run, the use of cores, the analysis, and a check after an edit.
import { appendFileSync, cpSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { kw, ROOT, work, write } from './support.mjs';

cpSync(join(ROOT, 'examples'), work, { recursive: true });
const onCpu = (...args) => kw(...args, '--device', 'cpu');

/** The median of three, each after a change to the source. */
function afterEdit(file, ...args) {
  const times = [0, 1, 2, 3].map((edit) => {
    appendFileSync(join(work, file), `// edit ${edit} of ${work}\n`);
    return onCpu(...args).seconds;
  });
  return times.slice(1).sort((a, b) => a - b)[1];
}

console.log(`kw run dot.cu, after an edit: ${afterEdit('dot/dot.cu', 'run', 'dot/dot.cu')} s`);
console.log(`kw run dot.cu, unchanged: ${onCpu('run', 'dot/dot.cu').seconds} s`);
console.log(
  `kw check rmsnorm, after an edit: ${afterEdit('rmsnorm/rmsnorm.cu', 'check', 'rmsnorm/rmsnorm.kernel.ts')} s`,
);

write(
  'product.cu',
  `#include <sys/resource.h>
#include <chrono>
#include <cstdio>
__global__ void product(const float* a, const float* b, float* c) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int start = 0; start < N; start += 16) {
    left[y][x] = a[row * N + start + x], right[y][x] = b[(start + y) * N + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * N + column] = sum;
}
int main() {
  float* data;
  cudaMalloc(&data, 12 * N * N);
  cudaMemset(data, 0, 12 * N * N);
  const auto start = std::chrono::steady_clock::now();
  product<<<dim3(N / 16, N / 16), dim3(16, 16)>>>(data, data + N * N, data + 2 * N * N);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  rusage used;
  getrusage(RUSAGE_SELF, &used);
  printf("%.3f %.1f %ld", seconds, (used.ru_utime.tv_sec + used.ru_utime.tv_usec * 1e-6) / seconds, used.ru_maxrss / 1024);
}`,
);
console.log(`A tiled product, on ${availableParallelism()} cores:`);
console.table(
  [256, 512, 1024].map((n) => {
    const [plain, checked] = [['--unchecked'], []].map((flags) =>
      onCpu('run', 'product.cu', '-D', `N=${n}`, ...flags)
        .stdout.split(' ')
        .map(Number),
    );
    return {
      n,
      plainS: plain[0],
      checkedS: checked[0],
      ratio: Number((checked[0] / plain[0]).toFixed(1)),
      coresBusy: checked[1],
      plainMB: plain[2],
      checkedMB: checked[2],
    };
  }),
);
