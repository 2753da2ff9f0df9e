// Runs a job, a struct with `template <class Isa> void run() const`, on one path's layer.
//
// Everything between a layer's `enter` and its members is ROPEKIT_INLINE: Clang's `flatten` goes one level deep.
#pragma once

#include "avx512.hpp"
#include "cpu.hpp"
#include "neon.hpp"
#include "portable.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// `Stored` is the element type that the job writes.
template <class Stored, class Job>
ROPEKIT_INLINE void dispatch([[maybe_unused]] Path path, const Job& job) {
#if defined(ROPEKIT_X86)
  if constexpr (std::is_same_v<Stored, bfloat16>) {
    if (path == Path::Avx512Bf16) return Avx512Bf16::enter(job);
  }
  if (path >= Path::Avx512) return Avx512::enter(job);
  if (path == Path::Avx2) return Avx2::enter(job);
#elif defined(ROPEKIT_NEON)
  if (path == Path::Neon) return Neon::enter(job);
#endif
  Portable::enter(job);
}

template <class Isa, class Real>
using Vec = std::conditional_t<std::is_same_v<Real, double>, typename Isa::F64, typename Isa::F32>;

template <class Isa, class Real>
inline constexpr int lanes_of = static_cast<int>(sizeof(Vec<Isa, Real>) / sizeof(Real));

template <class Real>
constexpr Index lanes_on(Path path) {
  return path == Path::Portable ? 2 : (path == Path::Neon ? 16 : (path == Path::Avx2 ? 32 : 64)) / size_of<Real>;
}

// Stores two vectors as any element type. `counts`, if given, is a std::pair.
template <class Isa, class T, class V, class... Count>
ROPEKIT_INLINE void store_two(Byte* first, const V& a, Byte* second, const V& b, Count... counts) {
  if constexpr (std::is_same_v<T, bfloat16>) {
    Isa::store_bf16(a, b, first, second, counts...);
  } else {
    Isa::template store<T>(first, a, counts.first...);
    Isa::template store<T>(second, b, counts.second...);
  }
}

// Hides how an address was made. Otherwise GCC keeps every constant offset from it in a register, and spills.
template <class Address>
ROPEKIT_INLINE Address opaque(Address address) {
#if defined(__GNUC__) || defined(__clang__)
  __asm__("" : "+r"(address));
#endif
  return address;
}

template <Index Bytes>
ROPEKIT_INLINE void prefetch_lines([[maybe_unused]] const char* line) {
#if defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(line);
#elif defined(ROPEKIT_X86)
  _mm_prefetch(line, _MM_HINT_T0);
#endif
  if constexpr (Bytes > 64) prefetch_lines<Bytes - 64>(line + 64);
}

// Asks for `Bytes` bytes, `ahead` of `from`. It is a hint, so they need not be ours.
template <Index Bytes>
ROPEKIT_INLINE void prefetch_lines(const Byte* from, Index ahead) {
  const std::uintptr_t address = opaque(reinterpret_cast<std::uintptr_t>(from) + static_cast<std::uintptr_t>(ahead));
  prefetch_lines<Bytes>(reinterpret_cast<const char*>(address));  // NOLINT(performance-no-int-to-ptr)
}

// Calls `job.step<Isa>(i)` for each whole vector in [0, length), then with the count of what is left.
template <class Isa, class Real, class Job>
ROPEKIT_INLINE void for_each_vector(const Job& job, Index length) {
  constexpr int lanes = lanes_of<Isa, Real>;
  Index i = 0;
  for (; i + lanes <= length; i += lanes) job.template step<Isa>(i);
  if (i < length) job.template step<Isa>(i, static_cast<int>(length - i));
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
