// Thrust's algorithms. Each has a plain body in `kw`, and a front that drops the execution policy.
#pragma once

namespace thrust {
namespace kw {

using std::adjacent_difference, std::all_of, std::any_of, std::none_of, std::copy, std::copy_n,
    std::copy_if, std::count, std::count_if;
using std::equal, std::fill, std::fill_n, std::find, std::find_if, std::for_each, std::for_each_n,
    std::generate, std::generate_n;
using std::find_if_not, std::is_partitioned, std::partition_copy, std::replace_copy,
    std::replace_copy_if, std::set_symmetric_difference, std::uninitialized_copy;
using std::inner_product, std::is_sorted, std::max_element, std::min_element, std::minmax_element,
    std::merge, std::mismatch;
using std::partition, std::stable_partition, std::set_difference, std::set_intersection,
    std::set_union, std::shuffle, std::swap_ranges;
using std::remove, std::remove_if, std::remove_copy, std::remove_copy_if, std::replace,
    std::replace_if, std::reverse, std::reverse_copy;
using std::transform, std::uninitialized_fill, std::unique, std::unique_copy;

#define KW_EACH for (ptrdiff_t i = 0; i < last - first; ++i)

template <class It, class T = int>
void sequence(It first, It last, T start = 0, T step = 1) {
  KW_EACH first[i] = start + step * T(i);
}
template <class It, class F>
void tabulate(It first, It last, F function) {
  KW_EACH first[i] = function(i);
}
template <class It, class From, class Out>
Out gather(It first, It last, From from, Out out) {
  KW_EACH out[i] = from[first[i]];
  return out + (last - first);
}
template <class It, class Map, class Out>
void scatter(It first, It last, Map map, Out out) {
  KW_EACH out[map[i]] = first[i];
}
template <class It, class Map, class Stencil, class Out, class P = identity<>>
void scatter_if(It first, It last, Map map, Stencil stencil, Out out, P wanted = {}) {
  KW_EACH if (wanted(stencil[i])) out[map[i]] = first[i];
}
template <class It, class Stencil, class From, class Out, class P = identity<>>
Out gather_if(It first, It last, Stencil stencil, From from, Out out, P wanted = {}) {
  KW_EACH if (wanted(stencil[i])) out[i] = from[first[i]];
  return out + (last - first);
}
template <class It, class Stencil, class P>
It remove_if(It first, It last, Stencil stencil, P unwanted) {
  It out = first;
  KW_EACH if (!unwanted(stencil[i]))* out++ = first[i];
  return out;
}
template <class It, class Stencil, class Out, class F>
Out copy_if(It first, It last, Stencil stencil, Out out, F wanted) {
  KW_EACH if (wanted(stencil[i]))* out++ = first[i];
  return out;
}
template <class It, class Out, class F, class P>
Out transform_if(It first, It last, Out out, F function, P wanted) {
  KW_EACH if (wanted(first[i])) out[i] = function(first[i]);
  return out + (last - first);
}

// By halves, as a GPU's tree is, so that a long float sum stays as accurate.
template <class T, class It, class Op>
T tree(It first, ptrdiff_t count, Op& op) {
  return count == 1 ? T(first[0])
                    : T(op(tree<T>(first, count / 2, op),
                           tree<T>(first + count / 2, count - count / 2, op)));
}
template <class It, class T = kw_value<It>, class Op = plus<>>
T reduce(It first, It last, T start = {}, Op op = {}) {
  return first == last ? start : T(op(start, tree<T>(first, last - first, op)));
}
template <class It, class F, class T, class Op>
T transform_reduce(It first, It last, F function, T start, Op op) {
  return kw::reduce(make_transform_iterator(first, function),
                    make_transform_iterator(last, function), start, op);
}

template <class It, class In, class Out, class Same = equal_to<>, class Op = plus<>>
Out inclusive_scan_by_key(It first, It last, In in, Out out, Same same = {}, Op op = {}) {
  kw_value<In> running{};
  KW_EACH out[i] = running =
      i && same(first[i - 1], first[i]) ? kw_value<In>(op(running, in[i])) : kw_value<In>(in[i]);
  return out + (last - first);
}
template <class It, class In, class Out, class T = kw_value<In>, class Same = equal_to<>,
          class Op = plus<>>
Out exclusive_scan_by_key(It first, It last, In in, Out out, T start = {}, Same same = {},
                          Op op = {}) {
  T running = start;
  KW_EACH {
    if (i && !same(first[i - 1], first[i])) running = start;
    out[i] = std::exchange(running, op(running, in[i]));
  }
  return out + (last - first);
}
template <class It, class Out, class Op = plus<>>
Out inclusive_scan(It first, It last, Out out, Op op = {}) {
  return kw::inclusive_scan_by_key(constant_iterator<int>(),
                                   constant_iterator<int>() + (last - first), first, out,
                                   equal_to<>(), op);
}
template <class It, class Out, class T = kw_value<It>, class Op = plus<>>
Out exclusive_scan(It first, It last, Out out, T start = {}, Op op = {}) {
  return kw::exclusive_scan_by_key(constant_iterator<int>(),
                                   constant_iterator<int>() + (last - first), first, out, start,
                                   equal_to<>(), op);
}

template <class It, class Out, class F, class... A>
Out transform_inclusive_scan(It first, It last, Out out, F function, A... rest) {
  const auto from = make_transform_iterator(first, function);
  return kw::inclusive_scan(from, from + (last - first), out, rest...);
}
template <class It, class Out, class F, class... A>
Out transform_exclusive_scan(It first, It last, Out out, F function, A... rest) {
  const auto from = make_transform_iterator(first, function);
  return kw::exclusive_scan(from, from + (last - first), out, rest...);
}

template <class It, class In, class Keys, class Out, class Same = equal_to<>, class Op = plus<>>
pair<Keys, Out> reduce_by_key(It first, It last, In in, Keys keys, Out out, Same same = {},
                              Op op = {}) {
  ptrdiff_t runs = 0;
  for (ptrdiff_t start = 0, end; start < last - first; start = end, ++runs) {
    for (end = start + 1; end < last - first && same(first[end - 1], first[end]);) ++end;
    out[runs] = tree<kw_value<In>>(in + start, end - start, op);
    keys[runs] = first[start];
  }
  return {keys + runs, out + runs};
}
template <class It, class In, class Same = equal_to<>>
pair<It, In> unique_by_key(It first, It last, In in, Same same = {}) {
  return kw::reduce_by_key(first, last, in, first, in, same, [](auto a, auto) { return a; });
}

template <class It, class Less = less<>>
void sort(It first, It last, Less less = {}) {
  std::vector<kw_value<It>> values(first, last);
  std::stable_sort(values.begin(), values.end(), less);
  KW_EACH first[i] = values[i];
}
template <class It, class In, class Less = less<>>
void sort_by_key(It first, It last, In in, Less less = {}) {
  const auto both = make_zip_iterator(first, in);
  kw::sort(both, both + (last - first),
           [&](const auto& a, const auto& b) { return less(get<0>(a), get<0>(b)); });
}
template <class... A>
void stable_sort(A... all) {
  kw::sort(all...);
}
template <class... A>
void stable_sort_by_key(A... all) {
  kw::sort_by_key(all...);
}

// Each search takes one value, or a range of them.
#define KW_SEARCH(NAME)                                                      \
  using std::NAME;                                                           \
  template <class In, class It, class Out, class Less = less<>>              \
  Out NAME(In begin, In end, It first, It last, Out out, Less less = {}) {   \
    KW_EACH out[i] = place_of(std::NAME(begin, end, first[i], less), begin); \
    return out + (last - first);                                             \
  }
template <class It>
ptrdiff_t place_of(It found, It begin) {
  return found - begin;
}
template <class It>
bool place_of(bool found, It) {
  return found;
}
KW_SEARCH(lower_bound)
KW_SEARCH(upper_bound)
KW_SEARCH(binary_search)
#undef KW_SEARCH
#undef KW_EACH

}  // namespace kw

#define KW_FRONT(NAME)                              \
  template <class First, class... A>                \
  auto NAME(First first, A... rest) {               \
    const kw_cpu::LibraryCall call;                 \
    if constexpr (std::is_same_v<First, kw_policy>) \
      return kw::NAME(rest...);                     \
    else                                            \
      return kw::NAME(first, rest...);              \
  }
KW_FRONT(adjacent_difference)
KW_FRONT(all_of)
KW_FRONT(any_of)
KW_FRONT(binary_search)
KW_FRONT(copy)
KW_FRONT(copy_if)
KW_FRONT(copy_n)
KW_FRONT(count)
KW_FRONT(count_if)
KW_FRONT(equal)
KW_FRONT(exclusive_scan)
KW_FRONT(exclusive_scan_by_key)
KW_FRONT(fill)
KW_FRONT(fill_n)
KW_FRONT(find)
KW_FRONT(find_if)
KW_FRONT(find_if_not)
KW_FRONT(for_each)
KW_FRONT(for_each_n)
KW_FRONT(gather)
KW_FRONT(gather_if)
KW_FRONT(generate)
KW_FRONT(generate_n)
KW_FRONT(inclusive_scan)
KW_FRONT(inclusive_scan_by_key)
KW_FRONT(inner_product)
KW_FRONT(is_partitioned)
KW_FRONT(is_sorted)
KW_FRONT(lower_bound)
KW_FRONT(max_element)
KW_FRONT(merge)
KW_FRONT(min_element)
KW_FRONT(minmax_element)
KW_FRONT(mismatch)
KW_FRONT(none_of)
KW_FRONT(partition)
KW_FRONT(partition_copy)
KW_FRONT(reduce)
KW_FRONT(reduce_by_key)
KW_FRONT(remove)
KW_FRONT(remove_copy)
KW_FRONT(remove_copy_if)
KW_FRONT(remove_if)
KW_FRONT(replace)
KW_FRONT(replace_copy)
KW_FRONT(replace_copy_if)
KW_FRONT(replace_if)
KW_FRONT(reverse)
KW_FRONT(reverse_copy)
KW_FRONT(scatter)
KW_FRONT(scatter_if)
KW_FRONT(sequence)
KW_FRONT(set_difference)
KW_FRONT(set_intersection)
KW_FRONT(set_symmetric_difference)
KW_FRONT(set_union)
KW_FRONT(shuffle)
KW_FRONT(sort)
KW_FRONT(sort_by_key)
KW_FRONT(stable_partition)
KW_FRONT(stable_sort)
KW_FRONT(stable_sort_by_key)
KW_FRONT(swap_ranges)
KW_FRONT(tabulate)
KW_FRONT(transform)
KW_FRONT(transform_exclusive_scan)
KW_FRONT(transform_if)
KW_FRONT(transform_inclusive_scan)
KW_FRONT(transform_reduce)
KW_FRONT(uninitialized_copy)
KW_FRONT(uninitialized_fill)
KW_FRONT(unique)
KW_FRONT(unique_by_key)
KW_FRONT(unique_copy)
KW_FRONT(upper_bound)
#undef KW_FRONT

}  // namespace thrust
