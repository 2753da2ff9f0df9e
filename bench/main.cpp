#include "race.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("path", ropekit::name(ropekit::best_path()));
  benchmark::AddCustomContext("compiler", BENCH_COMPILER);
  bench::register_grid();
  bench::register_features();
  benchmark::RunSpecifiedBenchmarks();
}
