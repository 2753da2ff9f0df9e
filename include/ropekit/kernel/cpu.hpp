// Which paths this CPU and operating system can run. Nothing here depends on -m flags.
#pragma once

#include <vector>

#include "../config.hpp"

#if defined(ROPEKIT_X86) && defined(_MSC_VER) && !defined(__clang__)
#include <immintrin.h>
#include <intrin.h>
#elif defined(ROPEKIT_X86) && defined(__APPLE__)
#include <sys/sysctl.h>
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct CpuidLeaf {
  std::uint32_t eax, ebx, ecx, edx;
};

// `Cpu` answers for the hardware, so that tests can stand in for processors that they do not run on.
template <class Cpu>
Path best_x86_path(const Cpu& cpu) {
  const auto has = [](std::uint32_t word, std::uint32_t bits) { return (word & bits) == bits; };
  constexpr std::uint32_t fma = 1U << 12, osxsave = 1U << 27, avx = 1U << 28, f16c = 1U << 29, avx2 = 1U << 5;
  constexpr std::uint32_t avx512_f_dq_bw_vl = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31, avx512_bf16 = 1U << 5;
  constexpr std::uint32_t ymm_state = 0x6, zmm_state = 0xe0;

  // XGETBV faults without OSXSAVE, so it comes after.
  if (cpu.cpuid(0, 0).eax < 7 || !has(cpu.cpuid(1, 0).ecx, fma | osxsave | avx | f16c)) return Path::Portable;
  const std::uint32_t saved_state = cpu.xcr0();
  const CpuidLeaf extended = cpu.cpuid(7, 0);
  if (!has(saved_state, ymm_state) || !has(extended.ebx, avx2)) return Path::Portable;
  if (!has(extended.ebx, avx512_f_dq_bw_vl) || !(has(saved_state, zmm_state) || cpu.enables_avx512_on_use())) {
    return Path::Avx2;
  }
  return extended.eax >= 1 && has(cpu.cpuid(7, 1).eax, avx512_bf16) ? Path::Avx512Bf16 : Path::Avx512;
}

#ifdef ROPEKIT_X86
struct HostCpu {
#if defined(_MSC_VER) && !defined(__clang__)
  static CpuidLeaf cpuid(int leaf, int subleaf) {
    int words[4];
    __cpuidex(words, leaf, subleaf);
    return bit_cast<CpuidLeaf>(words);
  }
  static std::uint32_t xcr0() { return static_cast<std::uint32_t>(_xgetbv(0)); }
#else
  static CpuidLeaf cpuid(int leaf, int subleaf) {
    CpuidLeaf out{};
    __asm__ volatile("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(subleaf));
    return out;
  }
  static std::uint32_t xcr0() {
    std::uint32_t low = 0, high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
  }
#endif

  // macOS leaves the AVX-512 bits of XCR0 clear until a thread first uses it.
  static bool enables_avx512_on_use() {
#ifdef __APPLE__
    int enabled = 0;
    std::size_t size = sizeof enabled;
    return sysctlbyname("hw.optional.avx512f", &enabled, &size, nullptr, 0) == 0 && enabled != 0;
#else
    return false;
#endif
  }
};
#endif

}  // namespace detail

/// The fastest path that this machine runs. Detected once.
inline Path best_path() {
#if defined(ROPEKIT_X86)
  static const Path path = detail::best_x86_path(detail::HostCpu{});
  return path;
#elif defined(ROPEKIT_NEON)
  return Path::Neon;
#else
  return Path::Portable;
#endif
}

/// Whether `Config::path` may be set to `path` on this machine.
inline bool is_supported(Path path) {
  const Path best = best_path();
  return path == Path::Portable || path == best || (best != Path::Neon && path > Path::Portable && path < best);
}

/// Every path that this machine runs, slowest first.
inline std::vector<Path> supported_paths() {
  std::vector<Path> paths;
  for (const Path path : {Path::Portable, Path::Avx2, Path::Avx512, Path::Avx512Bf16, Path::Neon}) {
    if (is_supported(path)) paths.push_back(path);
  }
  return paths;
}

inline const char* name(Path path) {
  switch (path) {
    case Path::Portable: return "portable";
    case Path::Avx2: return "avx2";
    case Path::Avx512: return "avx512";
    case Path::Avx512Bf16: return "avx512-bf16";
    case Path::Neon: return "neon";
  }
  return "unknown";
}

ROPEKIT_NAMESPACE_END
