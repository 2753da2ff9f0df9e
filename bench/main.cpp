#include "race.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("path", ropekit::name(ropekit::best_path()));
  benchmark::AddCustomContext("compiler", BENCH_COMPILER);
#define T(x) \
  if (getenv(#x)) ropekit::detail::TUNE_##x = atoi(getenv(#x));
  T(GROUP) T(TF) T(HF) T(TILE) T(CHUNK) bench::register_grid();
  bench::register_features();
  benchmark::RunSpecifiedBenchmarks();
}
