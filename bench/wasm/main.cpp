// Runs the races without Google Benchmark, which has no wasm32 package, and prints its JSON format.
#include <cstdio>

#include "../race.hpp"

int main() {
  std::printf(R"({"context": {"compiler": "wasm"}, "benchmarks": [)");
  const char* separator = "";
  for (const auto& [name, setup] : bench::races()) {
    bench::Race race;
    setup(race);
    std::printf("%s\n{\"name\": \"%s\"", separator, name.c_str());
    for (const auto& [contender, ns] : race.medians()) std::printf(R"(, "%s": %f)", contender.c_str(), ns);
    std::printf("}");
    separator = ",";
  }
  std::puts("]}");
}
