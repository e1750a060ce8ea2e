// Thrust's random numbers. They are not the standard library's: a seed must give what a GPU gives.
#pragma once

namespace thrust {
namespace random {

// An M of zero stands for 2 to the width of T.
template <class T, T A, T C, T M>
class linear_congruential_engine {
  T state;
  static T step(T factor, T value, T added) {
    using Wide = std::conditional_t<sizeof(T) <= 4, uint64_t, unsigned __int128>;
    const Wide sum = Wide(factor) * value + added;
    if constexpr (M == 0)
      return T(sum);
    else
      return T(sum % M);
  }

 public:
  using result_type = T;
  static constexpr T min = C == 0, max = M - 1, default_seed = 1;
  explicit linear_congruential_engine(T first = default_seed) { seed(first); }
  void seed(T first = default_seed) { state = std::max(step(1, first, 0), min); }
  T operator()() { return state = step(A, state, C); }
  // By squaring, since each thread commonly skips to its own index.
  void discard(unsigned long long count) {
    for (T factor = A, added = C; count; count /= 2) {
      if (count % 2) state = step(factor, state, added);
      added = step(factor, added, added), factor = step(factor, factor, 0);
    }
  }
};
using minstd_rand0 = linear_congruential_engine<uint32_t, 16807, 0, 2147483647>;
using minstd_rand = linear_congruential_engine<uint32_t, 48271, 0, 2147483647>;
using default_random_engine = minstd_rand;

// This one gives the standard's numbers, but has its bounds as constants.
struct ranlux24 : std::ranlux24 {
  using std::ranlux24::discard_block_engine;
  static constexpr result_type min = 0, max = (1 << 24) - 1;
};

template <class T>
struct kw_interval {
  using result_type = T;
  T low, high;
  T a() const { return low; }
  T b() const { return high; }
  T min() const { return low; }
  T max() const { return high; }
  void reset() {}
};

template <class T = double>
struct uniform_real_distribution : kw_interval<T> {
  explicit uniform_real_distribution(T low = 0, T high = 1) : kw_interval<T>{low, high} {}
  template <class Engine>
  T operator()(Engine& engine) const {
    const T share = T(engine() - Engine::min) / (1 + T(Engine::max - Engine::min));
    return this->low + share * (this->high - this->low);
  }
};

template <class T = int>
struct uniform_int_distribution : kw_interval<T> {
  explicit uniform_int_distribution(T low = 0, T high = std::numeric_limits<T>::max())
      : kw_interval<T>{low, high} {}
  template <class Engine>
  T operator()(Engine& engine) const {
    return T(uniform_real_distribution<double>(this->low, this->high + 1.0)(engine));
  }
};

// One draw gives one value, through the inverse of the distribution function of the nearer tail.
template <class T = double>
class normal_distribution {
  T centre, spread;

 public:
  using result_type = T;
  explicit normal_distribution(T mean = 0, T stddev = 1) : centre(mean), spread(stddev) {}
  T mean() const { return centre; }
  T stddev() const { return spread; }
  void reset() {}
  template <class Engine>
  T operator()(Engine& engine) const {
    const auto range = Engine::max - Engine::min, drawn = engine() - Engine::min;
    const bool upper = drawn > range / 2;
    const double tail = ((upper ? range - drawn : drawn) + 0.5) / range;
    return centre + spread * T((upper ? -1 : 1) * normcdfinv(tail));
  }
};

}  // namespace random
using namespace random;
}  // namespace thrust
