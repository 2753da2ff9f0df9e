// Apart from calls.cpp, so that it can be built at -O3 and cannot see the head's width.
#include "plain.hpp"

#include <ropekit/host/bits.hpp>

namespace {

using ropekit::detail::bit_cast;

template <class T>
float load(const T& from) {
  return from;
}
float load(const std::uint16_t& from) { return bit_cast<float>(std::uint32_t{from} << 16); }

template <class T>
void store(T& to, float value) {
  to = static_cast<T>(value);
}
void store(std::uint16_t& to, float value) {
  const auto word = bit_cast<std::uint32_t>(value);
  to = static_cast<std::uint16_t>((word + 0x7fff + (word >> 16 & 1)) >> 16);
}

}  // namespace

template <class T, bool Interleaved>
void plain_loop(T* __restrict x, const float* __restrict cos, const float* __restrict sin, std::int64_t heads,
                std::int64_t pairs) {
  for (; heads > 0; --heads, x += 2 * pairs) {
    for (std::int64_t j = 0; j < pairs; ++j) {
      T &first = x[Interleaved ? 2 * j : j], &second = x[Interleaved ? 2 * j + 1 : j + pairs];
      const float a = load(first), b = load(second);
      store(first, a * cos[j] - b * sin[j]);
      store(second, b * cos[j] + a * sin[j]);
    }
  }
}

template void plain_loop<float, false>(float*, const float*, const float*, std::int64_t, std::int64_t);
template void plain_loop<float, true>(float*, const float*, const float*, std::int64_t, std::int64_t);
template void plain_loop<__fp16, false>(__fp16*, const float*, const float*, std::int64_t, std::int64_t);
template void plain_loop<__fp16, true>(__fp16*, const float*, const float*, std::int64_t, std::int64_t);
template void plain_loop<std::uint16_t, false>(std::uint16_t*, const float*, const float*, std::int64_t, std::int64_t);
template void plain_loop<std::uint16_t, true>(std::uint16_t*, const float*, const float*, std::int64_t, std::int64_t);
