// Thrust's expressions, such as `a * _1 + _2`, which stand for functions.
#pragma once

namespace thrust::placeholders {

template <class F>
struct kw_actor {
  F function;
  template <class... A>
  constexpr decltype(auto) operator()(A&&... values) const {
    return function(values...);
  }
};
template <class F>
kw_actor(F) -> kw_actor<F>;

template <class T>
constexpr bool kw_acts = false;
template <class F>
constexpr bool kw_acts<kw_actor<F>> = true;

template <class T, class... A>
decltype(auto) kw_evaluated(const T& operand, A&... values) {
  if constexpr (kw_acts<T>)
    return operand(values...);
  else
    return operand;
}

template <int INDEX>
struct kw_argument {
  template <class... A>
  auto& operator()(A&... values) const {
    return get<INDEX>(tie(values...));
  }
};
constexpr kw_actor<kw_argument<0>> _1{};
constexpr kw_actor<kw_argument<1>> _2{};
constexpr kw_actor<kw_argument<2>> _3{};

#define KW_RELATION(OP)                                                           \
  template <class A, class B, class = std::enable_if_t<kw_acts<A> || kw_acts<B>>> \
  auto operator OP(A a, B b) {                                                    \
    return kw_actor{[=](auto&... values) {                                        \
      return kw_evaluated(a, values...) OP kw_evaluated(b, values...);            \
    }};                                                                           \
  }
KW_RELATION(+)
KW_RELATION(-)
KW_RELATION(*)
KW_RELATION(/)
KW_RELATION(%)
KW_RELATION(==)
KW_RELATION(!=)
KW_RELATION(<)
KW_RELATION(<=)
KW_RELATION(>)
KW_RELATION(>=)
KW_RELATION(&&)
KW_RELATION(||)
KW_RELATION(&)
KW_RELATION(|)
KW_RELATION(^)
KW_RELATION(+=)
KW_RELATION(-=)
KW_RELATION(*=)
KW_RELATION(/=)
#undef KW_RELATION

template <class F>
auto operator-(kw_actor<F> a) {
  return kw_actor{[=](auto&... values) { return -a(values...); }};
}
template <class F>
auto operator!(kw_actor<F> a) {
  return kw_actor{[=](auto&... values) { return !a(values...); }};
}

}  // namespace thrust::placeholders
