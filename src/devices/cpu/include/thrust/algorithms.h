// Thrust's algorithms. fronts.h gives them their public names.
#pragma once

namespace thrust::kw {

using std::adjacent_difference, std::all_of, std::any_of, std::none_of, std::copy, std::copy_n,
    std::copy_if, std::count, std::count_if;
using std::equal, std::fill, std::fill_n, std::find, std::find_if, std::for_each, std::for_each_n,
    std::generate, std::generate_n;
using std::equal_range, std::is_sorted_until, std::partition_point, std::uninitialized_copy_n,
    std::uninitialized_fill_n;
using std::find_if_not, std::is_partitioned, std::partition_copy, std::replace_copy,
    std::replace_copy_if, std::set_symmetric_difference, std::uninitialized_copy;
using std::inner_product, std::is_sorted, std::max_element, std::min_element, std::minmax_element,
    std::merge, std::mismatch;
using std::remove, std::remove_if, std::remove_copy, std::remove_copy_if, std::replace,
    std::replace_if, std::reverse, std::reverse_copy;
using std::stable_partition, std::set_difference, std::set_intersection, std::set_union,
    std::swap_ranges;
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
template <class It, class Stencil, class Out, class P>
Out remove_copy_if(It first, It last, Stencil stencil, Out out, P unwanted) {
  return kw::copy_if(first, last, stencil, out, std::not_fn(unwanted));
}
template <class It, class Stencil, class P, class T>
void replace_if(It first, It last, Stencil stencil, P wanted, T value) {
  KW_EACH if (wanted(stencil[i])) first[i] = value;
}
template <class It, class Stencil, class Out, class P, class T>
Out replace_copy_if(It first, It last, Stencil stencil, Out out, P wanted, T value) {
  KW_EACH out[i] = wanted(stencil[i]) ? kw_value<It>(value) : kw_value<It>(first[i]);
  return out + (last - first);
}
template <class It, class Stencil, class Out, class F, class P>
Out transform_if(It first, It last, Stencil stencil, Out out, F function, P wanted) {
  KW_EACH if (wanted(stencil[i])) out[i] = function(first[i]);
  return out + (last - first);
}
template <class It, class Out, class F, class P>
Out transform_if(It first, It last, Out out, F function, P wanted) {
  return kw::transform_if(first, last, first, out, function, wanted);
}
template <class It, class In, class Stencil, class Out, class F, class P>
Out transform_if(It first, It last, In in, Stencil stencil, Out out, F function, P wanted) {
  KW_EACH if (wanted(stencil[i])) out[i] = function(first[i], in[i]);
  return out + (last - first);
}

template <class It, class Stencil, class Yes, class No, class P>
pair<Yes, No> partition_copy(It first, It last, Stencil stencil, Yes yes, No no, P wanted) {
  return {kw::copy_if(first, last, stencil, yes, wanted),
          kw::remove_copy_if(first, last, stencil, no, wanted)};
}
template <class It, class Stencil, class P>
It stable_partition(It first, It last, Stencil stencil, P wanted) {
  std::vector<kw_value<It>> rest;
  kw::remove_copy_if(first, last, stencil, std::back_inserter(rest), wanted);
  const It middle = kw::copy_if(first, last, stencil, first, wanted);
  std::copy(rest.begin(), rest.end(), middle);
  return middle;
}
template <class... A>
auto partition(A... all) {
  return kw::stable_partition(all...);
}
template <class... A>
auto stable_partition_copy(A... all) {
  return kw::partition_copy(all...);
}

// Not the permutation that a GPU draws from the same seed.
template <class It, class Engine>
void shuffle(It first, It last, Engine engine) {
  std::shuffle(first, last, std::mt19937(engine()));
}
template <class It, class Out, class Engine>
void shuffle_copy(It first, It last, Out out, Engine engine) {
  kw::shuffle(out, std::copy(first, last, out), engine);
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
template <class It, class In, class Keys, class Out, class Same = equal_to<>>
pair<Keys, Out> unique_by_key_copy(It first, It last, In in, Keys keys, Out out, Same same = {}) {
  return kw::reduce_by_key(first, last, in, keys, out, same, [](auto a, auto) { return a; });
}
template <class It, class In, class Same = equal_to<>>
pair<It, In> unique_by_key(It first, It last, In in, Same same = {}) {
  return kw::unique_by_key_copy(first, last, in, first, in, same);
}
template <class It, class Same = equal_to<>>
ptrdiff_t unique_count(It first, It last, Same same = {}) {
  ptrdiff_t runs = 0;
  KW_EACH runs += !i || !same(first[i - 1], first[i]);
  return runs;
}

// The standard's algorithm of two sorted ranges, on pairs that are ordered by their keys.
#define KW_BY_KEY(NAME)                                                                         \
  template <class A, class B, class OfA, class OfB, class Keys, class Out, class Less = less<>> \
  pair<Keys, Out> NAME##_by_key(A a, A a_end, B b, B b_end, OfA of_a, OfB of_b, Keys keys,      \
                                Out out, Less less = {}) {                                      \
    const auto left = make_zip_iterator(a, of_a);                                               \
    const auto right = make_zip_iterator(b, of_b);                                              \
    const auto to = make_zip_iterator(keys, out);                                               \
    const ptrdiff_t count =                                                                     \
        std::NAME(left, left + (a_end - a), right, right + (b_end - b), to,                     \
                  [&](const auto& x, const auto& y) { return less(get<0>(x), get<0>(y)); }) -   \
        to;                                                                                     \
    return {keys + count, out + count};                                                         \
  }
KW_BY_KEY(merge)
KW_BY_KEY(set_difference)
KW_BY_KEY(set_symmetric_difference)
KW_BY_KEY(set_union)
#undef KW_BY_KEY
template <class A, class B, class OfA, class Keys, class Out, class Less = less<>>
pair<Keys, Out> set_intersection_by_key(A a, A a_end, B b, B b_end, OfA of_a, Keys keys, Out out,
                                        Less less = {}) {
  while (a != a_end && b != b_end) {
    const bool a_first = less(*a, *b), b_first = less(*b, *a);
    if (!a_first && !b_first) *keys++ = *a, *out++ = *of_a;
    if (!a_first) ++b;
    if (!b_first) ++a, ++of_a;
  }
  return {keys, out};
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

}  // namespace thrust::kw
