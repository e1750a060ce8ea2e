/** A chosen plan as a CMake project with no Node in it. */

import { type Candidate, recipeOf } from '../../core/candidate.ts';
import { unique } from '../../core/collections.ts';
import { DTYPES, type Dtype } from '../../core/dtypes.ts';
import type { Operator, Shape, TensorSpec } from '../../core/operator.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { compileArch } from '../../devices/cuda/nvcc.ts';
import { readText } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { commentText, identifier } from './c-text.ts';
import { type Files, type Launcher, launcherOf } from './launcher.ts';
import { selfTestOf } from './self-test.ts';

interface Executable {
  name: string;
  /** One line that says what was exported. */
  title: string;
  tensors: (TensorSpec & { name: string })[];
  launcher: Launcher;
}

const parameters = ({ tensors }: Executable) =>
  `${tensors.map(({ name, role }) => `${role === 'in' ? 'const ' : ''}void* ${name}, `).join('')}void* scratch, void* stream`;

function header(subject: Executable): string {
  const { name, title, tensors, launcher } = subject;
  const macro = name.toUpperCase();
  return `/* ${title} */
#ifndef ${macro}_H
#define ${macro}_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ${macro}_SCRATCH_BYTES ${launcher.scratchBytes}
size_t ${name}_scratch_bytes(void);

/* Enqueues the work on \`stream\` (a cudaStream_t, or NULL) of the current device. Returns 0, or a cudaError_t.
 * Tensors are dense, row-major device memory, aligned to 16 bytes:
${tensors.map(({ name: tensor, role, dtype, shape }) => ` *   ${tensor}: ${role}, ${dtype}[${shape.join(', ')}]\n`).join('')} * \`scratch\` is ${macro}_SCRATCH_BYTES of device memory, zeroed once before the first call, for one
 * stream at a time. It may be NULL where that is 0. */
int ${name}_run(${parameters(subject)});

const char* ${name}_error_text(int status);

#ifdef __cplusplus
}
#endif
#endif
`;
}

function implementation(subject: Executable): string {
  const { name, tensors, launcher } = subject;
  return `#include "${name}.h"

#include <cuda_runtime.h>

#include <cstdint>

${launcher.declarations}
static cudaError_t enqueue(void* const* tensors, void* scratch, cudaStream_t stream) {
  for (int i = 0; i < ${tensors.length}; ++i) {
    if (!tensors[i] || reinterpret_cast<std::uintptr_t>(tensors[i]) % 16) return cudaErrorInvalidDevicePointer;
  }
  if (${name.toUpperCase()}_SCRATCH_BYTES && !scratch) return cudaErrorInvalidDevicePointer;
${launcher.body}
}

size_t ${name}_scratch_bytes(void) { return ${name.toUpperCase()}_SCRATCH_BYTES; }

int ${name}_run(${parameters(subject)}) {
  void* const kw_tensors[] = {${tensors.map((tensor) => `const_cast<void*>(${tensor.name})`).join(', ')}};
  return enqueue(kw_tensors, scratch, static_cast<cudaStream_t>(stream));
}

const char* ${name}_error_text(int status) { return cudaGetErrorString(static_cast<cudaError_t>(status)); }
`;
}

const cmakeString = (text: string) => `"${text.replace(/[\\"$;]/g, '\\$&')}"`;

const cmakeTest = (name: string, reference: Launcher | null) => `
# Within another project, the test is named after its library, so that two exports can meet.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(SELF_TEST self_test)
else()
  set(SELF_TEST ${name}_self_test)
endif()
add_executable(\${SELF_TEST} ${['test/self_test.cu', ...(reference?.units ?? [])].join(' ')})
target_include_directories(\${SELF_TEST} PRIVATE kernels/include)
target_compile_options(\${SELF_TEST} PRIVATE \${KERNEL_FLAGS})
target_compile_definitions(\${SELF_TEST} PRIVATE DATA_FOLDER="\${CMAKE_CURRENT_SOURCE_DIR}/test/data")
target_link_libraries(\${SELF_TEST} PRIVATE ${name})

enable_testing()
add_test(NAME \${SELF_TEST} COMMAND \${SELF_TEST})
set_tests_properties(\${SELF_TEST} PROPERTIES SKIP_RETURN_CODE 77)
`;

function cmake(
  { name, title, launcher }: Executable,
  test: { reference: Launcher | null } | null,
  target: Target,
  flags: readonly string[],
): string {
  const arch = compileArch(target.capability);
  const includes = unique(['kernels/include', ...launcher.includeDirs])
    .map(cmakeString)
    .join(' ');
  return `# ${title}
cmake_minimum_required(VERSION 3.20)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The architecture is given as a flag, because older CMake does not know sm_90a.
set(CMAKE_CUDA_ARCHITECTURES OFF)
project(${name} LANGUAGES CXX CUDA)
set(KERNEL_FLAGS -std=c++17 --expt-relaxed-constexpr -gencode=arch=compute_${arch},code=sm_${arch}${flags.map((flag) => ` ${cmakeString(flag)}`).join('')})

add_library(${name} SHARED ${['src/api.cu', ...launcher.units].join(' ')})
target_include_directories(${name} PUBLIC include PRIVATE ${includes})
target_compile_options(${name} PRIVATE \${KERNEL_FLAGS})
set_target_properties(${name} PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
${test ? cmakeTest(name, test.reference) : ''}`;
}

const TORCH_TYPES: Partial<Record<Dtype, string>> = {
  f64: 'float64',
  f32: 'float32',
  tf32: 'float32',
  f16: 'float16',
  bf16: 'bfloat16',
  e4m3: 'float8_e4m3fn',
};

function example({ name, title, tensors }: Executable): string {
  const made = tensors.map(({ name: tensor, role, dtype, shape }) => {
    const type = TORCH_TYPES[dtype] ?? dtype.replace('i', 'int').replace('u', 'uint');
    const maker = role !== 'out' && DTYPES[dtype].float ? 'randn' : 'zeros';
    return `${tensor} = torch.${maker}([${shape.join(', ')}], device="cuda").to(torch.${type})\n`;
  });
  return `# ${title}
# Calls the built library on PyTorch tensors: python example.py
import ctypes
import os

import torch

library = ctypes.CDLL(os.path.join(os.path.dirname(os.path.abspath(__file__)), "build", "lib${name}.so"))
library.${name}_scratch_bytes.restype = ctypes.c_size_t
library.${name}_error_text.restype = ctypes.c_char_p
library.${name}_run.argtypes = [ctypes.c_void_p] * ${tensors.length + 2}

${made.join('')}scratch = torch.zeros(library.${name}_scratch_bytes(), dtype=torch.uint8, device="cuda")

stream = torch.cuda.current_stream().cuda_stream
status = library.${name}_run(${tensors.map((tensor) => `${tensor.name}.data_ptr(), `).join('')}scratch.data_ptr(), stream)
if status:
    raise RuntimeError(library.${name}_error_text(status).decode())
print(${tensors.findLast(({ role }) => role !== 'in')!.name})
`;
}

export function projectOf(
  operator: Operator,
  candidate: Candidate,
  shape: Shape,
  target: Target,
  { name, withTest }: { name: string; withTest: boolean },
): Files {
  const recipe = recipeOf(operator, candidate, shape, target);
  const choice = `${candidate.variant} ${formatPairs(candidate.knobs)}`.trim();
  const subject: Executable = {
    name,
    title: commentText(
      `${operator.name} ${formatPairs(briefShape(operator, shape))}: ${choice}, for ${target.arch} with ${target.smCount} SMs.`,
    ),
    tensors: Object.entries(recipe.tensors).map(([tensor, spec]) => ({
      ...spec,
      name: identifier(tensor),
    })),
    launcher: launcherOf(recipe, target, name, 'kernels'),
  };
  const test = withTest ? selfTestOf(operator, shape, target, name) : null;
  const shipped = (path: string) => readText(packageFile('src', path));
  return {
    ...test?.files,
    ...subject.launcher.files,
    'CMakeLists.txt': cmake(subject, test, target, recipe.flags),
    [`include/${name}.h`]: header(subject),
    'src/api.cu': implementation(subject),
    'src/support.cuh': shipped('features/export/template/support.cuh'),
    ...(test && {
      'test/self_test.cu': shipped('features/export/template/self_test.cu'),
      'test/harness.cu': shipped('runtime/tensors/harness.cu'),
    }),
    'kernels/include/kw/numeric.cuh': shipped('operators/include/kw/numeric.cuh'),
    'example.py': example(subject),
  };
}
