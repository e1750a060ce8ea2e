/** A chosen plan as a CMake project with no Node in it. */

import { type Candidate, type Recipe, recipeOf } from '../../core/candidate.ts';
import { unique } from '../../core/collections.ts';
import { DTYPES, type Dtype } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import type { Operator, Shape, TensorSpec } from '../../core/operator.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { compileArch } from '../../devices/cuda/nvcc.ts';
import { readText } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { commentText, identifier } from './c-text.ts';
import { HOST_INCLUDES } from './host-code.ts';
import { type Files, type Launcher, launcherOf } from './launcher.ts';
import { selfTestOf } from './self-test.ts';
import { type Coverage, sizesOf } from './sizes.ts';

interface Executable {
  name: string;
  /** One line that says what was exported. */
  title: string;
  /** At the greatest size. */
  tensors: (TensorSpec & { name: string })[];
  /** The sizes that are given at run time, with their greatest values. */
  keys: { name: string; value: number; values: string }[];
  launcher: Launcher;
}

const parameters = ({ tensors, keys }: Executable) =>
  `${tensors.map(({ name, role }) => `${role === 'in' ? 'const ' : ''}void* ${name}, `).join('')}${keys.map(({ name }) => `long long ${name}, `).join('')}void* scratch, void* stream`;

function header(subject: Executable): string {
  const { name, title, tensors, keys, launcher } = subject;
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
 * Tensors are dense, row-major device memory, aligned to 16 bytes${keys.length ? `. At ${keys.map((key) => `${key.name}=${key.value}`).join(', ')} they are` : ''}:
${tensors.map(({ name: tensor, role, dtype, shape }) => ` *   ${tensor}: ${role}, ${dtype}[${shape.join(', ')}]\n`).join('')}${keys.map((key) => ` * ${key.name} is ${key.values}. Any other gives cudaErrorInvalidValue.\n`).join('')} * \`scratch\` is ${macro}_SCRATCH_BYTES of device memory, zeroed once before the first call, for one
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
  const { name, tensors, keys, launcher } = subject;
  const scratchBytes = `${name.toUpperCase()}_SCRATCH_BYTES`;
  return `#include "${name}.h"

${HOST_INCLUDES}
${launcher.code}
static int check_and_enqueue(void* const* buffers, const long long* sizes, void* stream) {
  const int invalid_device_pointer = 17;
  for (int i = 0; i < ${tensors.length}; ++i) {
    if (!buffers[i] || reinterpret_cast<std::uintptr_t>(buffers[i]) % 16) return invalid_device_pointer;
  }
  if (${scratchBytes} != 0 && !buffers[${tensors.length}]) return invalid_device_pointer;
  return enqueue(buffers, sizes, stream);
}

size_t ${name}_scratch_bytes(void) { return ${scratchBytes}; }

int ${name}_run(${parameters(subject)}) {
  void* const kw_tensors[] = {${tensors.map((tensor) => `const_cast<void*>(${tensor.name}), `).join('')}scratch};
  const long long kw_sizes[] = {${keys.map((key) => key.name).join(', ') || 0}};
  return check_and_enqueue(kw_tensors, kw_sizes, stream);
}
`;
}

const errorText = (name: string) => `#include <cuda_runtime.h>

#include "${name}.h"

const char* ${name}_error_text(int status) { return cudaGetErrorString(static_cast<cudaError_t>(status)); }
`;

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

add_library(${name} SHARED ${['src/api.cpp', 'src/errors.cu', ...launcher.units].join(' ')})
target_include_directories(${name} PUBLIC include PRIVATE ${includes})
target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:\${KERNEL_FLAGS}>")
set_target_properties(${name} PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
# Another export may have kernels of the same names, built with other knobs.
target_link_options(${name} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic>)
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

function example({ name, title, tensors, keys }: Executable): string {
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

built = os.path.join("Release", "${name}.dll") if os.name == "nt" else "lib${name}.so"
library = ctypes.CDLL(os.path.join(os.path.dirname(os.path.abspath(__file__)), "build", built))
library.${name}_scratch_bytes.restype = ctypes.c_size_t
library.${name}_error_text.restype = ctypes.c_char_p
library.${name}_run.argtypes = [ctypes.c_void_p] * ${tensors.length} + [ctypes.c_longlong] * ${keys.length} + [ctypes.c_void_p] * 2

${made.join('')}scratch = torch.zeros(library.${name}_scratch_bytes(), dtype=torch.uint8, device="cuda")

stream = torch.cuda.current_stream().cuda_stream
status = library.${name}_run(${tensors.map((tensor) => `${tensor.name}.data_ptr(), `).join('')}${keys.map(({ value }) => `${value}, `).join('')}scratch.data_ptr(), stream)
if status:
    raise RuntimeError(library.${name}_error_text(status).decode())
print(${tensors.findLast(({ role }) => role !== 'in')!.name})
`;
}

export function projectOf(
  operator: Operator,
  coverage: Coverage,
  planned: { shape: Shape; choice: Candidate }[],
  target: Target,
  { name, tested }: { name: string; tested: Shape[] },
): { files: Files; segments: number } {
  const recipes = planned.map(({ shape, choice }) => ({
    sizes: sizesOf(coverage, shape),
    recipe: recipeOf(operator, choice, shape, target),
  }));
  const [{ shape, choice }, { recipe }] = [planned.at(-1)!, recipes.at(-1)!];
  const namesOf = (own: Recipe) => Object.keys(own.tensors).join(', ');
  const other = recipes.find((own) => namesOf(own.recipe) !== namesOf(recipe));
  if (other)
    fail(
      'usage',
      `One shape takes ${namesOf(recipe)} and another ${namesOf(other.recipe)}.`,
      'Export each under a --name of its own.',
    );
  const fixed = Object.entries(briefShape(operator, shape)).filter(
    ([key]) => !coverage.keys.includes(key),
  );
  const chosen =
    planned.length > 1 ? '' : `: ${choice.variant} ${formatPairs(choice.knobs)}`.trimEnd();
  const tensors = Object.entries(recipe.tensors).map(([tensor, spec]) => ({
    ...spec,
    name: identifier(tensor),
  }));
  const subject: Executable = {
    name,
    title: commentText(
      `${operator.name} ${formatPairs(Object.fromEntries(fixed))}${chosen}, for ${target.arch} with ${target.smCount} SMs.`,
    ),
    tensors,
    keys: coverage.keys.map((key) => ({
      name: identifier(key in recipe.tensors ? `${key}_size` : key),
      value: Number(shape[key]),
      values: coverage.ranges[key]
        ? `from ${coverage.ranges[key].join(' to ')}`
        : `one of ${unique(planned.map((one) => Number(one.shape[key]))).join(', ')}`,
    })),
    launcher: launcherOf(recipes, target, name, 'kernels'),
  };
  const test = tested.length ? selfTestOf(operator, coverage, tested, target, name) : null;
  const shipped = (path: string) => readText(packageFile('src', path));
  const files = {
    ...test?.files,
    ...subject.launcher.files,
    'CMakeLists.txt': cmake(
      subject,
      test,
      target,
      unique(recipes.flatMap((own) => own.recipe.flags)),
    ),
    [`include/${name}.h`]: header(subject),
    'src/api.cpp': implementation(subject),
    'src/errors.cu': errorText(name),
    'src/support.cuh': shipped('features/export/template/support.cuh'),
    ...(test && {
      'test/self_test.cu': shipped('features/export/template/self_test.cu'),
      'test/harness.cu': shipped('runtime/tensors/harness.cu'),
    }),
    'kernels/include/kw/numeric.cuh': shipped('operators/include/kw/numeric.cuh'),
    'example.py': example(subject),
  };
  return { files, segments: subject.launcher.segments.length };
}
