#include "race.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

namespace bench {
namespace {

// Calls `use` with the first element of every head of up to 17 tokens, the first and the last among them.
template <class Use>
void for_sampled_heads(const Tensor& x, const Use& use) {
  const Index steps = std::min<Index>(x.seq - 1, 16);
  for (Index step = 0; step <= steps; ++step) {
    const Index token = step == 0 ? 0 : step * (x.seq - 1) / steps;
    for (Index head = 0; head < x.heads; ++head) use(token * x.seq_stride + head * x.head_stride);
  }
}

}  // namespace

const Race::Burst& Race::enter(const std::string& name, Burst burst) {
  contenders_.push_back({name, std::move(burst)});
  return contenders_.back().burst;
}

void Race::add_plain(const std::string& name, const Rotation& rotation, Build build) {
  Tensor to = rotation.from;
  to.data = rotation.to;
  for (const Plain* plain : plain_builds(build)) {
    if (to.type == Type::F16 && !plain->has_f16) continue;
    add(built_by(name, plain), {{rotation.from, to}}, [rotation, rotate = plain->rotate] { rotate(rotation); });
  }
}

void Race::verify(const std::string& name, const std::vector<Flow>& flows, const Burst& burst) {
  std::minstd_rand random(3);
  std::vector<double> head(static_cast<std::size_t>(flows[0].from.head_dim)), found;
  for (const Flow& flow : flows) {
    // An earlier contender's result must not pass for this one's.
    std::fill(head.begin(), head.end(), 0.5);
    for_sampled_heads(flow.to, [&](Index at) { store(flow.to.type, flow.to.data, at, flow.to.head_dim, head.data()); });
    for_sampled_heads(flow.from, [&](Index at) {
      for (double& value : head) value = static_cast<double>(random() % 2000) / 1000 - 0.9995;
      store(flow.from.type, flow.from.data, at, flow.from.head_dim, head.data());
    });
  }
  burst(1);
  for (const Flow& flow : flows) {
    for_sampled_heads(flow.to, [&](Index at) {
      load(flow.to.type, flow.to.data, at, flow.to.head_dim, head.data());
      found.insert(found.end(), head.begin(), head.end());
    });
  }
  if (expected_.empty()) expected_ = found;
  // This asks whether they do the same job. Peers' f32 angles and half tables are far less exact than ropekit, and
  // one fp8 step is an eighth of the value.
  const double relative = flows[0].to.type == Type::Fp8 ? 0.125 : 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::abs(found[i] - expected_.at(i)) < 0.03 + relative * std::abs(expected_[i])) continue;
    std::fprintf(stderr, "%s disagrees: sample %zu is %g, not %g\n", name.c_str(), i, found[i], expected_[i]);
    std::exit(1);
  }
}

void Race::run() {
  constexpr double burst_ns = 2e5, slow_ns = 4e6;
  constexpr int rounds = 9;
  for (Contender& contender : contenders_) {
    const double once = contender.burst(1);
    if (once > slow_ns && contender.burst(1) > slow_ns) continue;
    while (std::min(contender.burst(contender.repeats), contender.burst(contender.repeats)) < burst_ns)
      contender.repeats *= 2;
    // The last-level cache takes several passes to prefer a contender's data.
    contender.warm_ups = std::max<Index>(contender.repeats, contender.burst(1) < slow_ns / 4 ? 6 : 1);
  }
  for (int round = 0; round < rounds; ++round) {
    for (Contender& contender : contenders_) {
      if (contender.warm_ups == 0 && round % 2 == 1) continue;
      contender.burst(contender.warm_ups);
      contender.times.push_back(contender.burst(contender.repeats) / static_cast<double>(contender.repeats));
    }
  }
}

void Race::run_cold(const Tensor& input) {
  constexpr int rounds = 31;
  static const std::vector<char> weights(std::size_t{96} << 20, 1);
  const Index elements = input.heads * input.seq * input.head_dim;
  const Buffer fresh(input.type, elements);
  for (int round = 0; round < rounds; ++round) {
    for (Contender& contender : contenders_) {
      for (std::size_t i = 0; i < weights.size(); i += 64)
        static_cast<void>(+*static_cast<const volatile char*>(&weights[i]));
      std::memcpy(input.data, fresh.data(), bytes_in(input.type, elements));
      contender.burst(0);  // Warms the clock's code.
      contender.times.push_back(contender.burst(1));
    }
  }
}

std::map<std::string, double> Race::medians() {
  std::map<std::string, double> result;
  for (Contender& contender : contenders_) {
    std::sort(contender.times.begin(), contender.times.end());
    result[contender.name] = contender.times.at(contender.times.size() / 2);
  }
  return result;
}

std::vector<std::pair<std::string, Setup>>& races() {
  static std::vector<std::pair<std::string, Setup>> all;
  return all;
}

void add_race(const std::string& name, Setup setup) { races().emplace_back(name, std::move(setup)); }

}  // namespace bench
