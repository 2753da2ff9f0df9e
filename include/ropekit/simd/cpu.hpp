// What this processor and operating system can run. Nothing here depends on -m flags.
#pragma once

#include <cstdlib>

#include "../host/bits.hpp"

#if defined(ROPEKIT_X86) && !defined(ROPEKIT_GNU)
#include <immintrin.h>
#include <intrin.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(ROPEKIT_NEON) && defined(__linux__)
#include <sys/auxv.h>
#endif

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

struct CpuidLeaf {
  std::uint32_t eax, ebx, ecx, edx;
};

struct X86Features {
  bool avx2 = false, avx512 = false, avx512_bf16 = false;
  bool intel = false;  // Left false on a processor too old for AVX.
};

// `Cpu` answers for the hardware, so that tests can stand in for processors that they do not run on.
template <class Cpu>
X86Features x86_features(const Cpu& cpu) {
  const auto has = [](std::uint32_t word, std::uint32_t bits) { return (word & bits) == bits; };
  constexpr std::uint32_t fma = 1U << 12, osxsave = 1U << 27, avx = 1U << 28, f16c = 1U << 29, avx2 = 1U << 5;
  constexpr std::uint32_t avx512_f_dq_bw_vl = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31, avx512_bf16 = 1U << 5;
  constexpr std::uint32_t ymm_state = 0x6, zmm_state = 0xe0;

  X86Features found;
  // XGETBV faults without OSXSAVE, so it comes after.
  if (cpu.cpuid(0, 0).eax < 7 || !has(cpu.cpuid(1, 0).ecx, fma | osxsave | avx | f16c)) return found;
  found.intel = cpu.cpuid(0, 0).ebx == 0x756e6547;  // The "Genu" of "GenuineIntel".
  const std::uint32_t saved_state = cpu.xcr0();
  const CpuidLeaf extended = cpu.cpuid(7, 0);
  found.avx2 = has(saved_state, ymm_state) && has(extended.ebx, avx2);
  // macOS leaves the AVX-512 bits of XCR0 clear until a thread first uses it. Before Darwin 21.3 (macOS 12.2), a
  // signal could corrupt the mask registers: golang/go#49233.
  const int darwin = cpu.darwin_version();
  const bool saves_avx512 = darwin == 0 ? has(saved_state, zmm_state) : darwin >= 2103;
  found.avx512 = found.avx2 && has(extended.ebx, avx512_f_dq_bw_vl) && saves_avx512;
  found.avx512_bf16 = found.avx512 && extended.eax >= 1 && has(cpu.cpuid(7, 1).eax, avx512_bf16);
  return found;
}

#ifdef __APPLE__
inline bool apple_reports(const char* feature) {
  int enabled = 0;
  std::size_t size = sizeof enabled;
  return sysctlbyname(feature, &enabled, &size, nullptr, 0) == 0 && enabled != 0;
}
#endif

#ifdef ROPEKIT_X86
struct HostCpu {
#ifndef ROPEKIT_GNU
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

  // 100 * major + minor; 1 on a Mac whose kernel does not offer AVX-512, and 0 on any other system.
  static int darwin_version() {
#ifdef __APPLE__
    char release[32] = {}, *rest = nullptr;
    std::size_t size = sizeof release - 2;
    if (!apple_reports("hw.optional.avx512f") || sysctlbyname("kern.osrelease", release, &size, nullptr, 0) != 0)
      return 1;
    const long major = std::strtol(release, &rest, 10);
    return static_cast<int>(100 * major + std::strtol(rest + 1, nullptr, 10));
#else
    return 0;
#endif
  }
};

ROPEKIT_NOINLINE inline X86Features host_features() {
  static const X86Features features = x86_features(HostCpu{});
  return features;
}
#endif

#ifdef ROPEKIT_NEON
inline bool has_arm_bf16() {
#if defined(__APPLE__)
  static const bool found = apple_reports("hw.optional.arm.FEAT_BF16");
  return found;
#elif defined(__linux__)
  constexpr unsigned long hwcap2_bf16 = 1 << 14;
  return (getauxval(AT_HWCAP2) & hwcap2_bf16) != 0;
#else
  return false;
#endif
}
#endif

}  // namespace detail
ROPEKIT_NAMESPACE_END
