// Checks the exported kernel against its reference, then times it as `kw bench` does: events around
// a graph of launches over input sets that rotate beyond L2. It times the sizes that its arguments
// name, or the last, or with --no-timing none. Exit status: 0 right, 1 wrong, 2 an error, 77 no
// GPU.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "harness.cu"

struct Tensor {
  const char* name;
  bool input, output;
  int dtype;
  i64 count, row_length;
  int distribution;  // -1: the contents come from `file`
  double a, b;
  u64 seed;
  const char* file;
  int expected_dtype;
  const char* expected_file;  // null: a reference kernel computes it
  Limits limits;
};

struct Problem {
  const char* label;
  bool may_wait_for_memory;
  std::vector<long long> sizes;
  std::vector<Tensor> tensors;
};

// Defines PROBLEMS, the sizes of scratch space, `run`, and the reference's `enqueue`.
#include "problem.cuh"

constexpr int GRID = 1024, BLOCK = 256, TURNS = 3;
constexpr i64 MAX_SETS = 512;
constexpr double ROUND_US = 4e3, TURN_US = 1e6;

void must(int status) {
  if (status == 0) return;
  std::printf("error: %s\n", cudaGetErrorString(cudaError_t(status)));
  std::exit(2);
}

i64 width_of(int dtype) {
  return dtype == F64 || dtype >= I64   ? 8
         : dtype == F32 || dtype >= I32 ? 4
         : dtype >= E4M3 && dtype <= U8 ? 1
                                        : 2;
}

// Freed after each problem.
std::vector<void*> allocations;
const Problem* problem;

template <class T = void>
T* allocate(size_t bytes, int fill = 0) {
  void* memory;
  must(cudaMalloc(&memory, std::max<size_t>(bytes, 1)));
  must(cudaMemset(memory, fill, bytes));
  allocations.push_back(memory);
  return static_cast<T*>(memory);
}

void free_allocations() {
  for (void* memory : allocations) must(cudaFree(memory));
  allocations.clear();
}

void upload(void* to, const char* file, size_t bytes) {
  std::vector<char> data(bytes);
  const std::string path = std::string(DATA_FOLDER) + "/" + file;
  std::FILE* handle = std::fopen(path.c_str(), "rb");
  if (!handle || std::fread(data.data(), 1, bytes, handle) != bytes)
    std::printf("error: cannot read %s\n", path.c_str()), std::exit(2);
  std::fclose(handle);
  must(cudaMemcpy(to, data.data(), bytes, cudaMemcpyHostToDevice));
}

// Inputs get their seeded contents, and outputs poison.
std::vector<void*> make_set(int set) {
  std::vector<void*> buffers;
  for (const Tensor& tensor : problem->tensors) {
    const size_t bytes = tensor.count * width_of(tensor.dtype);
    buffers.push_back(allocate(bytes, 0xff));
    if (tensor.file)
      upload(buffers.back(), tensor.file, bytes);
    else if (tensor.input)
      fill<<<GRID, BLOCK>>>(buffers.back(), tensor.count, tensor.dtype, tensor.distribution,
                            tensor.a, tensor.b, tensor.seed + set);
  }
  return buffers;
}

std::vector<void*> expected_values() {
  std::vector<void*> buffers = make_set(0);
  bool from_files = false;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Tensor& tensor = problem->tensors[i];
    if (!tensor.output || (tensor.expected_dtype == tensor.dtype && !tensor.expected_file))
      continue;
    const size_t bytes = tensor.count * width_of(tensor.expected_dtype);
    void* wide = allocate(bytes);
    if (tensor.expected_file)
      upload(wide, tensor.expected_file, bytes), from_files = true;
    else
      widen<<<GRID, BLOCK>>>(buffers[i], static_cast<double*>(wide), tensor.count, tensor.dtype);
    buffers[i] = wide;
  }
  buffers.push_back(allocate(REFERENCE_SCRATCH_BYTES));
  if (!from_files) must(enqueue(buffers.data(), problem->sizes.data(), nullptr));
  return buffers;
}

bool check(void* scratch) {
  const std::vector<void*> got = make_set(0);
  must(run(got.data(), problem->sizes.data(), scratch, nullptr));
  const std::vector<void*> expected = expected_values();
  bool right = true;
  for (size_t i = 0; i < got.size(); ++i) {
    const Tensor& t = problem->tensors[i];
    if (!t.output) continue;
    double* scales = allocate<double>(16 * t.count / t.row_length);
    Findings* findings = allocate<Findings>(sizeof(Findings));
    row_scales<<<GRID, BLOCK>>>(expected[i], t.expected_dtype, t.count, t.row_length, scales);
    compare<<<GRID, BLOCK>>>(got[i], t.dtype, expected[i], t.expected_dtype, t.count, t.row_length,
                             scales, t.limits, allocate<u64>(16 * ceil_div(t.count, 64ll)),
                             findings);
    Findings found;
    must(cudaMemcpy(&found, findings, sizeof found, cudaMemcpyDeviceToHost));
    std::printf("%s%s%s: %llu wrong and %llu unwritten, of %lld\n", problem->label,
                *problem->label ? " " : "", t.name, found.wrong, found.unwritten, t.count);
    right &= found.wrong + found.unwritten == 0;
  }
  return right;
}

// Twice L2 evicts ordinary lines. Among evict-first ones they stay, so work that waits for memory
// takes up to `most` sets, beside which all of L2 is too little to matter.
struct Rotation {
  size_t fewest, most;
};

Rotation rotation_of(i64 l2_bytes) {
  size_t free_bytes, total_bytes;
  must(cudaMemGetInfo(&free_bytes, &total_bytes));
  i64 input_bytes = 0, all_bytes = 1;
  for (const Tensor& t : problem->tensors)
    all_bytes += t.count * width_of(t.dtype), input_bytes += t.input * t.count * width_of(t.dtype);
  const i64 fewest =
      std::min(2 * l2_bytes / std::max(input_bytes, all_bytes / 4 + 1) + 1, MAX_SETS);
  const i64 most = std::min<i64>(64 * l2_bytes, free_bytes / 4) / all_bytes;
  return {size_t(fewest),
          size_t(problem->may_wait_for_memory ? std::clamp(most, fewest, MAX_SETS) : fewest)};
}

double median_microseconds(void* scratch) {
  int l2_bytes, sms;
  must(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  must(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, 0));
  const Rotation rotation = rotation_of(l2_bytes);
  std::vector<std::vector<void*>> sets;

  cudaStream_t stream;
  cudaEvent_t start, stop;
  must(cudaStreamCreate(&stream)), must(cudaEventCreate(&start)), must(cudaEventCreate(&stop));
  auto record = [&](size_t launches) {
    while (sets.size() < std::min(launches, rotation.most)) sets.push_back(make_set(sets.size()));
    must(cudaDeviceSynchronize());
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (size_t i = 0; i < launches; ++i)
      must(run(sets[i % sets.size()].data(), problem->sizes.data(), scratch, stream));
    must(cudaStreamEndCapture(stream, &graph)), must(cudaGraphInstantiate(&runnable, graph, 0));
    return runnable;
  };
  u64* const evictor = allocate<u64>(2 * size_t(l2_bytes));
  auto mean = [&](cudaGraphExec_t runnable, size_t launches, int rounds) {
    float milliseconds;
    evict<<<GRID, BLOCK, 0, stream>>>(evictor, l2_bytes / 4);
    must(cudaEventRecord(start, stream));
    for (int round = 0; round < rounds; ++round) {
      must(cudaGraphLaunch(runnable, stream));
      stir<<<2 * sms + 1 + std::rand() % sms, 1024, 0, stream>>>(round);
    }
    must(cudaEventRecord(stop, stream)), must(cudaEventSynchronize(stop));
    must(cudaEventElapsedTime(&milliseconds, start, stop));
    return 1e3 * milliseconds / launches / rounds;
  };
  const size_t fewest = rotation.fewest;
  const cudaGraphExec_t pass = record(fewest);
  mean(pass, fewest, 1);
  const double pass_us = fewest * mean(pass, fewest, 1);
  const size_t launches = fewest * std::clamp<size_t>(ROUND_US / pass_us + 0.5, 1, 2048 / fewest);
  const cudaGraphExec_t round = record(launches);
  // The clock rises and falls within the power controller's period, so a turn is its mean over one.
  // The first only brings the card to that clock.
  double turns[1 + TURNS], us = mean(round, launches, 1);
  for (double& turn : turns)
    turn = us = mean(round, launches, std::max(1.0, TURN_US / (us * launches) + 0.5));
  std::sort(turns + 1, std::end(turns));
  return turns[1 + TURNS / 2];
}

int main(int count, char** words) {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
    return std::puts("skipped: there is no GPU"), 77;
  void* scratch = allocate(SCRATCH_BYTES);
  allocations.clear();
  for (const Problem& own : PROBLEMS) {
    problem = &own;
    if (!check(scratch)) return std::puts("FAILED"), 1;
    free_allocations();
  }
  if (count > 1 && std::string(words[1]) == "--no-timing") return std::puts("passed"), 0;
  if (count == 1) return std::printf("passed; median %.5g us\n", median_microseconds(scratch)), 0;
  for (const std::string& label : std::vector<std::string>(words + 1, words + count)) {
    problem = std::find_if(std::begin(PROBLEMS), std::end(PROBLEMS),
                           [&](const Problem& own) { return label == own.label; });
    if (problem == std::end(PROBLEMS))
      return std::printf("error: %s is none of the sizes above\n", label.c_str()), 2;
    std::printf("%s passed; median %.5g us\n", label.c_str(), median_microseconds(scratch));
    free_allocations();
  }
}
