// What the layers share. A layer is a struct of static members that wraps one instruction set; portable.hpp lists
// the members and what each must do.
#pragma once

#include "../config.hpp"
#include "../element.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// One register, whose type is `Tag::Raw`.
//
// Functions compiled for different instruction sets disagree on how to pass a register by value, and GCC then loses
// it without a word. The hand-written copy constructor makes every ABI pass this struct in memory instead, which costs
// nothing once the calls are inlined.
template <class Tag>
struct Vector {
  mutable typename Tag::Raw v;  // Or GCC keeps every const vector in memory.

  Vector() = default;
  ROPEKIT_INLINE Vector(const typename Tag::Raw& raw) : v(raw) {}
  ROPEKIT_INLINE Vector(const Vector& other) : v(other.v) {}  // NOLINT(modernize-use-equals-default)
  // With the default one, GCC 12 builds `two = {two.second, two.first}` over what it has yet to read.
  ROPEKIT_INLINE Vector& operator=(const Vector& other) {  // NOLINT(modernize-use-equals-default)
    v = other.v;
    return *this;
  }
};

template <class V>
struct Two {
  V first, second;
};

// An array as one value. GCC gives a bare array of vectors an empty loop of constructor calls, which is slow to
// compile.
template <class T, Index Count>
struct Several {
  T at[Count > 0 ? Count : 1];
};

// Picks the overload of a layer's load or store for elements of type T.
template <class T>
struct As {};

template <class Layer, class Real>
using VectorOf = std::conditional_t<std::is_same_v<Real, double>, typename Layer::F64, typename Layer::F32>;

template <class Layer, class Real>
inline constexpr Index lanes_of = size_of<VectorOf<Layer, Real>> / size_of<Real>;

// The widest vector of any layer. Rows that ropekit owns are padded to it.
inline constexpr Index widest_vector = 64;

// How a layer's processors like a large tensor to be walked; call/schedule.hpp uses it.
struct Tuning {
  struct Walk {
    // With heads first, how many bytes of heads share each row. More save arithmetic, but add memory streams.
    Index lockstep_bytes;
    Index prefetch_bytes;  // How far ahead to ask for the source, or 0.
    // Eight streams are as quick as two, so heads first ignores the two figures above and takes eight heads.
    bool many_streams = false;
  };
  Index vector_bytes;
  Walk cached, streaming;
  // If not 0, a row too long for the registers may wait on the stack and be used this many steps at a time, a power of
  // two. Each head is then still read once and in order.
  Index repeated_steps = 0;
  // A copy from tokens first to heads first is quickest in the order of its source, with no lockstep. Such a processor
  // is also slow to stream narrow heads to heads first.
  bool transposes_in_order = false;
  // Repeats may store past the caches themselves, which is quicker than copying from a stage.
  bool streams_as_it_turns = false;
  // Within the caches the processor follows several heads by itself, and prefetching mostly gets in its way.
  bool follows_heads = false;
};

// Calls `visit(i)` for each i below `Count`, unrolled, so that arrays which it indexes can live in registers.
template <Index Count, class Visit>
ROPEKIT_INLINE void repeat(const Visit& visit) {
  ROPEKIT_UNROLL
  for (Index i = 0; i < Count; ++i) visit(i);
}

// Hides how an address was made. Otherwise GCC keeps every constant offset from it in a register, and runs out.
template <class Pointer>
ROPEKIT_INLINE Pointer opaque(Pointer address) {
#ifdef ROPEKIT_GNU
  __asm__("" : "+r"(address));
#endif
  return address;
}

// Keeps compilers from copying a member together with its neighbour. One load of two values that were just stored apart
// waits for every earlier store, which after a loop's output is a long time.
template <class Word>
ROPEKIT_INLINE Word alone(Word member) {
  if constexpr (sizeof(Word) <= sizeof(void*)) return opaque(member);
  return member;
}

// For a function that spills wide vectors, which Clang would otherwise lay across cache lines.
template <Index Bytes>
ROPEKIT_INLINE void align_stack() {
#if defined(ROPEKIT_GNU) && defined(__clang__)
  alignas(Bytes) Byte anchor;
  __asm__ volatile("" : "=m"(anchor));
#endif
}

// An address that need not be ours, and that the compiler will not work out again in some costlier way.
template <class Pointer>
ROPEKIT_INLINE Pointer advanced(Pointer address, Index bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Pointer>(
      opaque(reinterpret_cast<std::uintptr_t>(address) + static_cast<std::uintptr_t>(bytes)));
}

// Asks for a cache line. It is a hint, so the address need not be ours.
ROPEKIT_INLINE void prefetch_line([[maybe_unused]] std::uintptr_t address) {
#ifdef ROPEKIT_GNU
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
#endif
}

// Asks for `Bytes` bytes, `ahead` of `from`.
template <Index Bytes>
ROPEKIT_INLINE void prefetch(const Byte* from, Index ahead) {
  const auto first = opaque(reinterpret_cast<std::uintptr_t>(from) + static_cast<std::uintptr_t>(ahead));
  ROPEKIT_UNROLL
  for (Index at = 0; at < Bytes; at += 64) prefetch_line(first + static_cast<std::uintptr_t>(at));
}

}  // namespace detail
ROPEKIT_NAMESPACE_END
