// What translate.ts writes in place of the constructs that C++ lacks.
#pragma once
#ifdef KW_TRACED
#include <typeinfo>
#endif

namespace kw_cpu {

template <class To, class From>
KW_THIN To bits_as(const From& value) {
  static_assert(sizeof(To) == sizeof(From), "sizes differ");
  return __builtin_bit_cast(To, value);
}

// Keeps an argument out of template deduction.
template <class T>
struct Identity {
  using Type = T;
};
template <class T>
using Same = typename Identity<T>::Type;

KW_UNWATCHED BuiltIns own_built_ins() {
  return {const_cast<uint3*>(&threadIdx), const_cast<uint3*>(&blockIdx),
          const_cast<dim3*>(&blockDim), const_cast<dim3*>(&gridDim)};
}

template <class Body>
KW_THIN void launch_body(const char* signature, int template_parameters, unsigned most_threads,
                         dim3 cluster, const Body& body) {
  const Closure closure{
      &body,
      sizeof body,
      [](const void* state) { (*static_cast<const Body*>(state))(); },
      [](const void* state) -> void* { return new Body(*static_cast<const Body*>(state)); },
      [](void* copy) { delete static_cast<Body*>(copy); },
      own_built_ins};
  launch(signature, template_parameters, most_threads, cluster, closure);
}

// Stands for a parameter that has no name.
struct Unnamed {};

// A GPU copies a kernel's arguments as bits, and runs neither their constructors nor their
// destructors.
template <class T>
struct Bits {
  alignas(T) char bytes[sizeof(T)];
  KW_THIN explicit Bits(const T& value) {
    __builtin_memcpy(bytes, __builtin_addressof(value), sizeof(T));
  }
  KW_THIN operator T&() { return *reinterpret_cast<T*>(bytes); }
};
template <class T>
constexpr bool IS_PLAIN = !std::is_class_v<T> || (std::is_trivially_copy_constructible_v<T> &&
                                                  std::is_trivially_destructible_v<T>);
template <class T>
using Argument = std::conditional_t<IS_PLAIN<T>, T, Bits<T>>;
template <class T>
using Parameter = std::conditional_t<IS_PLAIN<T>, T, T&>;

// The C++ library has no type information for restricted pointers.
template <class T>
struct Unrestricted : Identity<T> {};
template <class T>
struct Unrestricted<T* __restrict__> : Identity<T*> {};

template <class... A>
KW_THIN void show_arguments(const A&... arguments) {
#ifdef KW_TRACED
  (show_argument((const void*)__builtin_addressof(arguments), sizeof(A),
                 typeid(typename Unrestricted<A>::Type).name()),
   ...);
#endif
}

constexpr unsigned most_threads(unsigned threads, unsigned = 0, unsigned = 0) { return threads; }

template <class R, class... A, size_t... I>
void call_with(R (*function)(A...), void** table, std::index_sequence<I...>) {
  function(*static_cast<std::remove_reference_t<A>*>(table[I])...);
}

// Calls a function with the values that a table points at.
template <class R, class... A>
void call_with(R (*function)(A...), void** table) {
  call_with(function, table, std::index_sequence_for<A...>());
}

// A kernel's address, which cudaLaunchKernel can still call.
template <class... A>
void* erased(void (*kernel)(A...)) {
  register_caller((void*)kernel,
                  [](const void* own, void** table) { call_with((void (*)(A...))own, table); });
  return (void*)kernel;
}
inline void* erased(const void* kernel) { return const_cast<void*>(kernel); }

template <class T>
constexpr SharedSite site_for(const char* name) {
  return {name,
          sizeof(T),
          sizeof(std::remove_all_extents_t<T>),
          {std::extent_v<T, 1>, std::extent_v<T, 2>},
          0};
}

// An index into axis AXIS of something declared as `Array`. One that is outside becomes 0.
template <class Array, int AXIS, class Index>
KW_THIN constexpr Index within(Index index, const char* name) {
  constexpr size_t extent = std::extent_v<std::remove_reference_t<Array>, AXIS>;
  if constexpr (extent != 0 && std::is_integral_v<Index>) {
    if (size_t(index) >= extent && in_kernel()) return index_outside(name, index, extent), 0;
  }
  return index;
}

template <class T>
KW_THIN T named(const char* name, T pointer) {
  name_next_allocation(name);
  return pointer;
}

// An argument that is spelt like a `__device__` variable, or its address.
template <class T>
KW_THIN T&& by_name(T&& argument) {
  if constexpr (std::is_array_v<std::remove_reference_t<T>> ||
                (std::is_pointer_v<T> && std::is_object_v<std::remove_pointer_t<T>>))
    check_not_twin(argument);
  return static_cast<T&&>(argument);
}

// Marks host code that does a library's work on device memory.
struct LibraryCall {
  LibraryCall() { adjust_library_depth(1); }
  LibraryCall(const LibraryCall&) : LibraryCall() {}
  ~LibraryCall() { adjust_library_depth(-1); }
};

}  // namespace kw_cpu

[[noreturn]] KW_THIN void kw_assertion_failed(const char* text, const char* file, unsigned line,
                                              const char* function) {
  kw_cpu::assertion_failed(text, file, line, function);
}
[[noreturn]] KW_THIN void __trap() { kw_cpu::fault("it called __trap()"); }
[[noreturn]] KW_THIN void __brkpt() { kw_cpu::fault("it reached a breakpoint"); }
inline void __prof_trigger(int) {}
KW_THIN void __nanosleep(unsigned) { kw_cpu::poll(); }
namespace kw_cpu {
// In a kernel, `clock()` counts cycles.
inline clock_t own_clock() { return in_kernel() ? u32(clock_ticks()) : clock(); }
}  // namespace kw_cpu
inline long long clock64() { return kw_cpu::clock_ticks(); }

inline unsigned __isGlobal(const void* p) { return kw_cpu::space_of(p) == kw_cpu::Space::GLOBAL; }
inline unsigned __isShared(const void* p) { return kw_cpu::space_of(p) == kw_cpu::Space::SHARED; }
inline unsigned __isLocal(const void* p) { return kw_cpu::space_of(p) == kw_cpu::Space::LOCAL; }
inline unsigned __isConstant(const void* p) {
  return kw_cpu::space_of(p) == kw_cpu::Space::CONSTANT;
}
inline size_t __cvta_generic_to_shared(const volatile void* p) { return kw_cpu::shared_address(p); }
inline void* __cvta_shared_to_generic(size_t address) { return kw_cpu::shared_pointer(address); }
inline unsigned __nvvm_get_smem_pointer(void* p) { return __cvta_generic_to_shared(p); }
#define KW_SPACE(NAME)                                                        \
  inline size_t __cvta_generic_to_##NAME(const void* p) { return size_t(p); } \
  inline void* __cvta_##NAME##_to_generic(size_t address) { return (void*)address; }
KW_SPACE(global)
KW_SPACE(constant)
KW_SPACE(local)
KW_SPACE(grid_constant)
#undef KW_SPACE

// Cache hints change nothing here.
#define KW_LOAD(NAME)             \
  template <class T>              \
  KW_THIN T NAME(const T* from) { \
    return *from;                 \
  }
#define KW_STORE(NAME)                              \
  template <class T>                                \
  KW_THIN void NAME(T* to, kw_cpu::Same<T> value) { \
    *to = value;                                    \
  }
KW_LOAD(__ldg)
KW_LOAD(__ldca)
KW_LOAD(__ldcs)
KW_LOAD(__ldlu)
KW_LOAD(__ldcg)
KW_LOAD(__ldcv)
KW_STORE(__stwb)
KW_STORE(__stcg)
KW_STORE(__stcs)
KW_STORE(__stwt)
#undef KW_LOAD
#undef KW_STORE
