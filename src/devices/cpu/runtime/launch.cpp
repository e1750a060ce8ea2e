// From `<<<>>>` to a running grid, and errors as CUDA keeps them.
#include <unwind.h>

#include <exception>
#include <memory>
#include <utility>

#include "geometry.h"
#include "hosts/host.h"
#include "streams.h"

namespace kw_cpu {

Settings settings;
string& device_name = forever<string>();
std::atomic<int> sticky_error;
KW_PER_THREAD int library_depth;

namespace {

constexpr size_t MAX_LISTED_LAUNCHES = 10000;

// A stack, because a kernel's arguments may launch kernels of their own.
thread_local vector<Configuration> configurations;
thread_local cudaError_t last_error;
thread_local bool in_launcher;
struct Unsupported {};

struct Launches {
  std::recursive_mutex mutex;
  std::map<const void*, Limits> limits;
  std::map<const void*, void (*)(const void*, void**)> callers;
  // Those made by kernels, which start when their parent has ended.
  std::mutex children_mutex;
  vector<std::shared_ptr<Grid>> children;
  size_t count;
  bool lists;
  void (*observer)(int after, const char* kernel, const unsigned* geometry);
};
Launches& launches = *new Launches();
using Turn = std::lock_guard<std::recursive_mutex>;

// From "void ns::k(T*) [with T = float; int N = 4]" to "ns::k<float, 4>". g++ lists typedefs
// after the template's `count` parameters. A count of 0 takes them all.
string kernel_name(const string& signature, int count) {
  size_t open = 0;
  while ((open = signature.find('(', open + 1)) != string::npos &&
         signature.compare(open, 10, "(anonymous") == 0) {
  }
  if (open == string::npos) return signature;
  size_t start = open;
  while (start && (signature[start - 1] != ' ' || signature.compare(start, 10, "namespace)") == 0))
    --start;
  string name = signature.substr(start, open - start), arguments;
  const size_t list = signature.back() == ']' ? signature.rfind(") [") : string::npos;
  if (list == string::npos) return name;
  int depth = 0;
  bool in_value = false;
  for (const char c : signature.substr(list + 3, signature.size() - list - 4)) {
    depth += (c == '<' || c == '(' || c == '{') - (c == '>' || c == ')' || c == '}');
    if (!depth && (c == ';' || c == ',')) {
      if (--count == 0) break;
      in_value = false;
    } else if (!depth && c == '=' && !in_value)
      in_value = true, arguments += arguments.empty() ? "" : ",";
    else if (in_value)
      arguments += c;
  }
  return arguments.empty() ? name : name + "<" + arguments.substr(1) + ">";
}

void run(Grid& grid) {
  const Turn turn(launches.mutex);
  if (sticky_error) return;
  const unsigned geometry[] = {grid.size.x,
                               grid.size.y,
                               grid.size.z,
                               grid.block.x,
                               grid.block.y,
                               grid.block.z,
                               unsigned(grid.shared_bytes)};
  if (launches.lists && ++launches.count <= MAX_LISTED_LAUNCHES) {
    send(
        format(R"("type":"launch","grid":[%u,%u,%u],"block":[%u,%u,%u],"sharedBytes":%u,"kernel":)",
               geometry[0], geometry[1], geometry[2], geometry[3], geometry[4], geometry[5],
               geometry[6]) +
        quoted(grid.kernel));
  }
  if (launches.observer) launches.observer(0, grid.kernel.c_str(), geometry);
  grid.start_time = begin_launch_time();
  grid.overlaps = operation && !operation->overlaps.owners.empty() ? &operation->overlaps : nullptr;
  run_traced(grid);
  note_kernel(grid);
  if (grid.error)
    sticky_error = grid.error.load();
  else if (launches.observer)
    launches.observer(1, grid.kernel.c_str(), geometry);
  if (grid.error == cudaErrorLaunchTimeout) return;
  // A child ends only with its own children, and a tail launch follows all the others.
  auto children = std::exchange(launches.children, {});
  std::stable_partition(children.begin(), children.end(), [](const auto& child) {
    return child->call.stream != cudaStreamTailLaunch;
  });
  for (const auto& child : children) run(*child);
}

const cudaLaunchAttributeValue* attribute_of(const cudaLaunchConfig_t& config,
                                             cudaLaunchAttributeID id) {
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    if (config.attrs[i].id == id) return &config.attrs[i].val;
  }
  return nullptr;
}

cudaError_t launch_by_address(const void* kernel, const Configuration& asked, void** arguments) {
  const Turn turn(launches.mutex);
  const auto caller = launches.callers.find(kernel);
  if (caller == launches.callers.end())
    unsupported("launching a kernel whose type was lost before the launch");
  configurations.push_back(asked);
  const cudaError_t earlier = std::exchange(last_error, cudaSuccess);
  caller->second(kernel, arguments);
  const cudaError_t error = last_error;
  if (!error) last_error = earlier;
  return error;
}

}  // namespace

cudaError_t set_error(cudaError_t error) {
  if (sticky_error) error = cudaError_t(sticky_error.load());
  if (error) last_error = error;
  return error;
}

void leave_launcher() {
  if (in_launcher) throw Unsupported();
}

dim3 cluster_of(const cudaLaunchConfig_t& config) {
  const cudaLaunchAttributeValue* given = attribute_of(config, cudaLaunchAttributeClusterDimension);
  return given ? dim3(given->clusterDim) : dim3();
}

void configure(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream, const char* file,
               unsigned line) {
  configurations.push_back(
      {grid, block, shared_bytes, stream, false, false, KW_CALLER, file, line});
}

void register_caller(const void* kernel, void (*call)(const void*, void**)) {
  const Turn turn(launches.mutex);
  launches.callers[kernel] = call;
}

// A library's streams are not followed, so its calls wait for all of them.
void adjust_library_depth(int by) {
  if (!library_depth) wait_for_device();
  library_depth += by;
}

bool runs_device_code() { return worker || library_depth; }

void launch(const char* signature, int template_parameters, unsigned most_threads, dim3 cluster,
            const Closure& body) {
  const string name = kernel_name(signature, template_parameters);
  if (configurations.empty()) fault((name + " is a kernel, and was called without <<<>>>").c_str());
  Configuration asked = configurations.back();
  configurations.pop_back();
  if (product(asked.cluster) == 1) asked.cluster = cluster;
  Call call = take_call();
  call.file = asked.file, call.line = asked.line, call.stream = asked.stream;

  Limits limits;
  if (asked.planned) {
    limits = {size_t(settings.shared_per_block), LARGEST_CLUSTER};
  } else if (!worker && !launches.limits.empty()) {
    const Turn turn(launches.mutex);
    const auto raised = launches.limits.find(_Unwind_FindEnclosingFunction(KW_CALLER));
    if (raised != launches.limits.end()) limits = raised->second;
  }
  const Refusal refusal = refusal_of(asked, most_threads, cluster, limits, body.bytes);
  if (refusal.error) {
    void* pc = asked.planned ? KW_CALLER : asked.pc;
    if (is_new("launch", pc)) report("launch", name + " is launched with " + refusal.why + ".", pc);
    set_error(refusal.error);
    return;
  }

  const std::shared_ptr<Grid> grid(new Grid(), [](Grid* done) {
    // A worker that was interrupted still points at its grid.
    if (done->error == cudaErrorLaunchTimeout) return;
    done->body.destroy(const_cast<void*>(done->body.state));
    delete done;
  });
  grid->kernel = name;
  grid->call = std::move(call);
  grid->size = asked.grid;
  grid->block = asked.block;
  grid->cluster = asked.cluster;
  grid->shared_bytes = asked.shared_bytes;
  grid->cooperative = asked.cooperative;
  grid->blocks = product(asked.grid);
  grid->body = body;
  grid->body.state = body.copy(body.state);
  if (worker) {
    const Lock held(launches.children_mutex);
    return launches.children.push_back(grid);
  }
  if (settings.analyses && !asked.planned) find_host_words(*grid);
  enqueue(asked.stream, [grid] { run(*grid); });
}

// A program takes its settings from the environment, as numbers and then the device's name.
static void start() {
  const char* text = getenv("KW_CPU_SETTINGS");
  if (!text) return;
  i64* fields = reinterpret_cast<i64*>(&settings);
  for (size_t i = 0; i < sizeof settings / sizeof(i64); ++i)
    fields[i] = strtoll(text, const_cast<char**>(&text), 10);
  device_name = text + (*text == ' ');
  launches.lists = true;
  host::stream_output();
  host::end_with_parent();
  atexit([] {
    report_counts();
    send(format(R"("type":"end","launches":%zu)", launches.count));
  });
}
static const int started = (start(), 0);

}  // namespace kw_cpu

using namespace kw_cpu;

cudaError_t cudaGetLastError() {
  set_error(cudaSuccess);
  return std::exchange(last_error, cudaSuccess);
}

cudaError_t cudaPeekAtLastError() {
  set_error(cudaSuccess);
  return last_error;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  const Turn turn(launches.mutex);
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed)
    launches.limits[kernel].cluster = value ? LARGEST_CLUSTER : PORTABLE_CLUSTER;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return set_error(cudaSuccess);
  if (value < 0 || value > settings.shared_per_block) return set_error(cudaErrorInvalidValue);
  launches.limits[kernel].shared_bytes = value;
  return set_error(cudaSuccess);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address(kernel, {grid, block, shared_bytes, stream, false, false, KW_CALLER},
                           arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address(kernel, {grid, block, shared_bytes, stream, true, false, KW_CALLER},
                           arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  const cudaLaunchAttributeValue* together = attribute_of(*config, cudaLaunchAttributeCooperative);
  Configuration asked{config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream};
  asked.cooperative = together && together->cooperative;
  asked.pc = KW_CALLER;
  asked.cluster = cluster_of(*config);
  return launch_by_address(kernel, asked, arguments);
}

// What backend.ts calls.

KW_EXPORT int kw_settle(const Settings* given) {
  settings = *given;
  return 0;
}

// Calls a module's entry: a kernel, or with no geometry a host function. Gives 0 if all is well.
// backend.ts and on_cpu.py write the geometry: grid, block, shared bytes and cluster.
KW_EXPORT int kw_enter(void (*entry)(void**), const unsigned* geometry, void** arguments) {
  if (sticky_error != cudaErrorLaunchTimeout) sticky_error = last_error = cudaSuccess;
  wait_for_device();
  if (geometry) {
    const auto three = [&](int at) {
      return dim3(geometry[at], geometry[at + 1], geometry[at + 2]);
    };
    Configuration asked{three(0), three(3), geometry[6]};
    asked.planned = true;
    asked.cluster = three(7);
    configurations.push_back(asked);
  }
  in_launcher = true;
  try {
    entry(arguments);
  } catch (Unsupported) {
    last_error = cudaErrorNotSupported;
  } catch (const std::exception& thrown) {
    report("crash",
           format("The launcher threw \"%s\". It may need another shape, or other arguments.",
                  thrown.what()),
           nullptr);
    last_error = cudaErrorLaunchFailure;
  }
  in_launcher = false;
  return cudaPeekAtLastError();
}

KW_EXPORT int kw_observe(decltype(launches.observer) observer) {
  launches.observer = observer;
  return 0;
}

KW_EXPORT int kw_allocate(size_t bytes, uintptr_t* start) {
  const Region* region = allocate(bytes, Region::DEVICE);
  *start = region ? region->start : 0;
  return 0;
}

KW_EXPORT int kw_free(uintptr_t start) {
  deallocate(*region_near(start));
  return 0;
}

// Narrows an allocation to the tensor in it, before its first analysed launch.
KW_EXPORT int kw_describe(uintptr_t start, const char* name, size_t element_bytes,
                          const size_t* shape, int rank, int written) {
  Region& region = *region_near(start);
  region.start = start;
  region.name = name;
  region.shape.assign(shape, shape + rank);
  region.bytes = region.element_bytes = element_bytes;
  for (const size_t extent : region.shape) region.bytes *= extent;
  if (!written) track_writes(region);
  return 0;
}

KW_EXPORT int kw_mark_written(const void* start, size_t bytes) {
  mark_written(start, bytes);
  return 0;
}
