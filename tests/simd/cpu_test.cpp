// Choosing a path, on processors and systems that are only described.
#include <cstdlib>

#include "support/tensor.hpp"

using namespace test;

namespace {

// Starts with every feature.
struct DescribedCpu {
  std::uint32_t highest_leaf = 13, features = ~0U, extended = ~0U, subleaves = 1, bf16 = ~0U, saved_state = 0xe7;
  int darwin = 0;
  const char* vendor = "AuthenticAMD";

  detail::CpuidLeaf cpuid(int leaf, int subleaf) const {
    REQUIRE(leaf <= static_cast<int>(highest_leaf));
    if (leaf == 7) return {subleaf == 0 ? subleaves : bf16, extended, 0, 0};
    return {highest_leaf, detail::read<std::uint32_t>(detail::bytes_of(vendor)), features, 0};
  }
  std::uint32_t xcr0() const {
    REQUIRE((features >> 27 & 1) == 1);
    return saved_state;
  }
  int darwin_version() const { return darwin; }
};

Path best_on(const DescribedCpu& cpu) {
  const detail::X86Features has = detail::x86_features(cpu);
  return has.avx512_bf16 ? Path::Avx512Bf16 : (has.avx512 ? Path::Avx512 : (has.avx2 ? Path::Avx2 : Path::Portable));
}

Path path_with(std::uint32_t DescribedCpu::* field, std::uint32_t value) {
  DescribedCpu cpu;
  cpu.*field = value;
  return best_on(cpu);
}

}  // namespace

TEST_CASE("detection knows Intel's processors by name") {
  CHECK_FALSE(detail::x86_features(DescribedCpu{}).intel);
  CHECK(detail::x86_features(DescribedCpu{.vendor = "GenuineIntel"}).intel);
}

TEST_CASE("detection asks both the CPU and the operating system") {
  CHECK(best_on(DescribedCpu{}) == Path::Avx512Bf16);
  CHECK(path_with(&DescribedCpu::bf16, ~(1U << 5)) == Path::Avx512);
  CHECK(path_with(&DescribedCpu::subleaves, 0) == Path::Avx512);
  CHECK(path_with(&DescribedCpu::saved_state, 0x7) == Path::Avx2);
  CHECK(path_with(&DescribedCpu::saved_state, 0x3) == Path::Portable);
  CHECK(path_with(&DescribedCpu::highest_leaf, 5) == Path::Portable);
  CHECK(path_with(&DescribedCpu::extended, ~(1U << 5)) == Path::Portable);
  for (const int f_dq_bw_vl : {16, 17, 30, 31})
    CHECK(path_with(&DescribedCpu::extended, ~(1U << f_dq_bw_vl)) == Path::Avx2);
  for (const int fma_osxsave_avx_f16c : {12, 27, 28, 29})
    CHECK(path_with(&DescribedCpu::features, ~(1U << fma_osxsave_avx_f16c)) == Path::Portable);

  DescribedCpu macos;
  macos.saved_state = 0x7;
  macos.darwin = 2103;
  CHECK(best_on(macos) == Path::Avx512Bf16);
  macos.darwin = 2102;  // May corrupt the mask registers, whatever XCR0 says.
  macos.saved_state = 0xe7;
  CHECK(best_on(macos) == Path::Avx2);
}

// An emulated run names the path that it must reach in ROPEKIT_EXPECTED_PATH, or several with commas between.
TEST_CASE("the default is the best path, and any supported one can be forced") {
  Config config = config_of(8, RopeKind::SplitHalf);
  config.path.reset();
  CHECK(RotaryEmbedding<float>(config).path() == supported_paths().back());
  if (const char* expected = std::getenv("ROPEKIT_EXPECTED_PATH"))
    CHECK_THAT("," + std::string(expected) + ",", mentions("," + std::string(name(best_path())) + ","));
  for (const Path path : {Path::Portable, Path::Avx2, Path::Avx512, Path::Avx512Bf16, Path::Neon, Path::NeonBf16}) {
    config.path = path;
    REQUIRE(RotaryEmbedding<float>::check_config(config).ok() == is_supported(path));
    if (is_supported(path)) CHECK(RotaryEmbedding<float>(config).path() == path);
  }
}
