import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// Tests drive the built package and the real command line, and compile C++ as they go.
const shared = {
  testTimeout: 480_000,
  hookTimeout: 480_000,
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...shared,
          name: 'portable',
          maxWorkers: Math.max(2, availableParallelism() - 1),
          include: ['test/*.test.ts'],
          env: { KW_TEST_DEVICE: 'cpu' },
        },
      },
      {
        test: {
          ...shared,
          name: 'gpu',
          fileParallelism: false,
          include: ['test/gpu/*.test.ts', 'test/*.devices.test.ts'],
          env: { KW_TEST_DEVICE: 'cuda' },
        },
      },
    ],
  },
});
