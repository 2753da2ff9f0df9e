// Each race is one benchmark, whose counters are its contenders' nanoseconds.
#include <benchmark/benchmark.h>

#include <ropekit/path.hpp>

#include "race.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("path", ropekit::name(ropekit::best_path()));
  benchmark::AddCustomContext("compiler", BENCH_COMPILER);
  for (const auto& entry : bench::races()) {
    const auto run = [&entry](benchmark::State& state) {
      bench::Race race;
      for ([[maybe_unused]] auto once : state) entry.second(race);
      for (const auto& [name, ns] : race.medians()) state.counters[name] = ns;
    };
    benchmark::RegisterBenchmark(entry.first.c_str(), run)->Iterations(1)->Unit(benchmark::kMillisecond);
  }
  return benchmark::RunSpecifiedBenchmarks() == 0 ? 1 : 0;
}
