// Thrust's pointers and fancy iterators.
#pragma once
#include <iterator>
#include <tuple>

namespace thrust {

using std::get, std::make_pair, std::make_tuple, std::pair, std::tie, std::tuple,
    std::tuple_element, std::tuple_size;

template <class It>
using kw_value = typename std::iterator_traits<It>::value_type;

template <class It>
struct iterator_value {
  using type = kw_value<It>;
};
template <class It>
struct iterator_difference {
  using type = ptrdiff_t;
};
template <class It>
struct iterator_reference {
  using type = decltype(*std::declval<It>());
};

// A random-access iterator from a position and the derived class's operator*.
template <class Self, class Value, class Reference, class Position = ptrdiff_t>
struct kw_iterator {
  using value_type = Value;
  using reference = Reference;
  using pointer = void;
  using difference_type = ptrdiff_t;
  using iterator_category = std::random_access_iterator_tag;
  Position at;

  Position base() const { return at; }
  Self& self() { return static_cast<Self&>(*this); }
  Self& operator+=(ptrdiff_t by) { return at += by, self(); }
  Self& operator-=(ptrdiff_t by) { return *this += -by; }
  Self& operator++() { return *this += 1; }
  Self& operator--() { return *this -= 1; }
  Self operator++(int) { return ++*this - 1; }
  Self operator--(int) { return --*this + 1; }
  Reference operator[](ptrdiff_t i) const { return *(static_cast<const Self&>(*this) + i); }
  friend Self operator+(Self a, ptrdiff_t by) { return a += by; }
  friend Self operator+(ptrdiff_t by, Self a) { return a += by; }
  friend Self operator-(Self a, ptrdiff_t by) { return a -= by; }
  friend ptrdiff_t operator-(const Self& a, const Self& b) { return ptrdiff_t(a.at - b.at); }
#define KW_RELATION(OP) \
  friend bool operator OP(const Self& a, const Self& b) { return a.at OP b.at; }
  KW_RELATION(==)
  KW_RELATION(!=)
  KW_RELATION(<)
  KW_RELATION(<=)
  KW_RELATION(>)
  KW_RELATION(>=)
#undef KW_RELATION
};

template <class T>
struct device_ptr : kw_iterator<device_ptr<T>, std::remove_cv_t<T>, T&, T*> {
  device_ptr() { this->at = nullptr; }
  explicit device_ptr(T* raw) { kw_cpu::open_to_host(this->at = raw); }
  template <class Other>
  device_ptr(device_ptr<Other> other) {
    this->at = other.get();
  }
  T* get() const { return this->at; }
  T& operator*() const { return *this->at; }
  T* operator->() const { return this->at; }
};
template <>
struct device_ptr<void> {
  void* at;
  explicit device_ptr(void* raw = nullptr) : at(raw) {}
  template <class Other>
  device_ptr(device_ptr<Other> other) : at(other.get()) {}
  void* get() const { return at; }
};
template <class T>
using device_reference = T&;
template <class T>
device_ptr<T> device_pointer_cast(T* raw) {
  return device_ptr<T>(raw);
}
template <class T>
T* raw_pointer_cast(device_ptr<T> pointer) {
  return pointer.get();
}
template <class T>
T& raw_reference_cast(T& value) {
  return value;
}
template <class T>
T* raw_pointer_cast(T* pointer) {
  return pointer;
}

template <class T>
struct counting_iterator : kw_iterator<counting_iterator<T>, T, T> {
  explicit counting_iterator(T first = 0) { this->at = first; }
  T operator*() const { return this->at; }
};

template <class T>
struct constant_iterator : kw_iterator<constant_iterator<T>, T, T> {
  T value;
  explicit constant_iterator(T value = {}) : value(value) { this->at = 0; }
  T operator*() const { return value; }
};

struct kw_discarded {
  template <class T>
  void operator=(const T&) const {}
};
template <class = void>
struct discard_iterator : kw_iterator<discard_iterator<>, kw_discarded, kw_discarded> {
  discard_iterator() { this->at = 0; }
  kw_discarded operator*() const { return {}; }
};

template <class F, class It>
using kw_result = std::decay_t<std::invoke_result_t<F&, kw_value<It>&>>;
template <class F, class It, class... Overrides>
struct transform_iterator
    : kw_iterator<transform_iterator<F, It, Overrides...>, kw_result<F, It>, kw_result<F, It>, It> {
  mutable F function;
  transform_iterator(It from, F function)
      : transform_iterator::kw_iterator{from}, function(function) {}
  kw_result<F, It> operator*() const {
    kw_value<It> value = *this->at;
    return function(value);
  }
};

template <class F, class It>
struct kw_transformed_place {
  F function;
  It at;
  template <class T>
  void operator=(const T& value) {
    *at = function(value);
  }
};
template <class F, class It>
struct transform_output_iterator
    : kw_iterator<transform_output_iterator<F, It>, kw_value<It>, kw_transformed_place<F, It>, It> {
  F function;
  transform_output_iterator(It to, F function)
      : transform_output_iterator::kw_iterator{to}, function(function) {}
  kw_transformed_place<F, It> operator*() const { return {function, this->at}; }
};
template <class It, class F>
transform_output_iterator<F, It> make_transform_output_iterator(It to, F function) {
  return {to, function};
}

template <class Read, class Write, class It>
struct kw_two_way_place {
  Read read;
  Write write;
  It at;
  operator kw_result<Read, It>() const { return *transform_iterator<Read, It>(at, read); }
  void operator=(const kw_result<Read, It>& value) { *at = write(value); }
  void operator=(const kw_two_way_place& other) { *this = kw_result<Read, It>(other); }
};
template <class Read, class Write, class It>
struct transform_input_output_iterator
    : kw_iterator<transform_input_output_iterator<Read, Write, It>, kw_result<Read, It>,
                  kw_two_way_place<Read, Write, It>, It> {
  Read read;
  Write write;
  transform_input_output_iterator(It at, Read read, Write write)
      : transform_input_output_iterator::kw_iterator{at}, read(read), write(write) {}
  kw_two_way_place<Read, Write, It> operator*() const { return {read, write, this->at}; }
};
template <class It, class Read, class Write>
auto make_transform_input_output_iterator(It at, Read read, Write write) {
  return transform_input_output_iterator<Read, Write, It>(at, read, write);
}

template <class It, class Index>
struct permutation_iterator : kw_iterator<permutation_iterator<It, Index>, kw_value<It>,
                                          decltype(*std::declval<It>()), Index> {
  It elements;
  permutation_iterator(It elements, Index indexes)
      : permutation_iterator::kw_iterator{indexes}, elements(elements) {}
  decltype(auto) operator*() const { return *(elements + *this->at); }
};

template <class Tuple>
struct zip_iterator;
template <class... It>
struct zip_iterator<tuple<It...>>
    : kw_iterator<zip_iterator<tuple<It...>>, tuple<kw_value<It>...>,
                  tuple<decltype(*std::declval<It>())...>, std::tuple_element_t<0, tuple<It...>>> {
  tuple<It...> starts;
  zip_iterator(tuple<It...> starts) : zip_iterator::kw_iterator{get<0>(starts)}, starts(starts) {}
  tuple<It...> get_iterator_tuple() const {
    return std::apply(
        [&](It... each) { return tuple<It...>(each + (this->at - get<0>(starts))...); }, starts);
  }
  auto operator*() const {
    return std::apply([](It... each) { return typename zip_iterator::reference(*each...); },
                      get_iterator_tuple());
  }
};

template <class T>
counting_iterator<T> make_counting_iterator(T first) {
  return counting_iterator<T>(first);
}
template <class T>
constant_iterator<T> make_constant_iterator(T value) {
  return constant_iterator<T>(value);
}
inline discard_iterator<> make_discard_iterator() { return {}; }
template <class It, class F>
transform_iterator<F, It> make_transform_iterator(It from, F function) {
  return {from, function};
}
template <class It, class Index>
permutation_iterator<It, Index> make_permutation_iterator(It elements, Index indexes) {
  return {elements, indexes};
}
template <class... It>
zip_iterator<tuple<It...>> make_zip_iterator(tuple<It...> starts) {
  return starts;
}
template <class... It>
zip_iterator<tuple<It...>> make_zip_iterator(It... starts) {
  return tuple<It...>(starts...);
}
template <class F>
auto make_zip_function(F function) {
  return [function](auto&& values) mutable { return std::apply(function, values); };
}

}  // namespace thrust
