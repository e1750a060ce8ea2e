// Thrust's vectors. A device_vector lives in managed memory, so that the host can index it.
#pragma once

namespace thrust {

template <class T>
struct kw_allocator {
  using value_type = T;
  kw_allocator() = default;
  template <class Other>
  kw_allocator(kw_allocator<Other>) {}
  T* allocate(size_t count) {
    T* start;
    kw_cpu::name_next_allocation("a device_vector");
    if (cudaMallocManaged(&start, count * sizeof(T)) != cudaSuccess) throw std::bad_alloc();
    kw_cpu::open_to_host(start);
    return start;
  }
  void deallocate(T* start, size_t) { cudaFree(start); }
  bool operator==(kw_allocator) const { return true; }
  bool operator!=(kw_allocator) const { return false; }
};

// std::vector<bool> packs its bits, and Thrust's vectors do not.
struct kw_flag {
  bool value;
  kw_flag(bool value = false) : value(value) {}
  operator bool() const { return value; }
};
template <class T>
using kw_stored = std::conditional_t<std::is_same_v<T, bool>, kw_flag, T>;

// `Pointer` is what data() and the iterators are.
template <class T, class Storage, class Pointer, class ConstPointer>
struct kw_vector : Storage {
  using value_type = T;
  using iterator = Pointer;
  using const_iterator = ConstPointer;
  using Storage::Storage;
  kw_vector() = default;
  template <class Other, class = typename Other::const_iterator>
  kw_vector(const Other& other) : Storage(other.begin(), other.end()) {}

  Pointer data() { return Pointer(reinterpret_cast<T*>(Storage::data())); }
  ConstPointer data() const { return ConstPointer(reinterpret_cast<const T*>(Storage::data())); }
  Pointer begin() { return data(); }
  Pointer end() { return data() + this->size(); }
  ConstPointer begin() const { return data(); }
  ConstPointer end() const { return data() + this->size(); }
  auto rbegin() { return make_reverse_iterator(end()); }
  auto rend() { return make_reverse_iterator(begin()); }
  ConstPointer cbegin() const { return begin(); }
  ConstPointer cend() const { return end(); }
  T& operator[](size_t i) { return reinterpret_cast<T*>(Storage::data())[i]; }
  const T& operator[](size_t i) const { return reinterpret_cast<const T*>(Storage::data())[i]; }
  void erase(Pointer from, Pointer to) {
    Storage::erase(Storage::begin() + (from - begin()), Storage::begin() + (to - begin()));
  }
  template <class... A>
  void insert(Pointer at, A... what) {
    Storage::insert(Storage::begin() + (at - begin()), what...);
  }
};

template <class T>
struct device_vector : kw_vector<T, std::vector<kw_stored<T>, kw_allocator<kw_stored<T>>>,
                                 device_ptr<T>, device_ptr<const T>> {
  using device_vector::kw_vector::kw_vector;
};
template <class T>
struct host_vector : kw_vector<T, std::vector<kw_stored<T>>, T*, const T*> {
  using host_vector::kw_vector::kw_vector;
};
template <class T>
using universal_vector = device_vector<T>;

template <class T>
device_ptr<T> device_malloc(size_t count) {
  return device_ptr<T>(kw_allocator<T>().allocate(count));
}
inline device_ptr<void> device_malloc(size_t bytes) { return device_malloc<char>(bytes); }
inline void device_free(device_ptr<void> start) { cudaFree(start.get()); }

}  // namespace thrust
