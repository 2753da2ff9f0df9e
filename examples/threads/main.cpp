// ropekit starts no threads. Each of the engine's threads makes the same call with its own Part.
#include <algorithm>
#include <cstring>
#include <print>
#include <random>
#include <rope.hpp>
#include <thread>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace {

using Rope = ropekit::RotaryEmbedding<float, ropekit::RopeKind::SplitHalf>;
using Heads = ropekit::View<float>;

constexpr ropekit::Index seq = 101, heads = 8, head_dim = 128, cache_length = 1000;

void rotate_on_std_threads(const Rope& rope, const Heads& view, int count) {
  std::vector<std::thread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    threads.emplace_back(
        [&, index] { rope.apply(view, ropekit::starting_at(cache_length), ropekit::Part{index, count}); });
  }
  for (std::thread& thread : threads) thread.join();
}

#ifdef _OPENMP
void rotate_with_openmp(const Rope& rope, const Heads& view, int count) {
  // OpenMP may grant fewer threads than asked for, so the count comes from inside the region.
#pragma omp parallel num_threads(count)
  rope.apply(view, ropekit::starting_at(cache_length), ropekit::Part{omp_get_thread_num(), omp_get_num_threads()});
}
#endif

bool matches_one_call(const char* name, void (*rotate)(const Rope&, const Heads&, int), const Rope& rope, int count) {
  std::vector<float> whole(seq * heads * head_dim);
  std::mt19937 random(1);
  std::generate(whole.begin(), whole.end(), [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  std::vector<float> split = whole;
  const Heads view = ropekit::tokens_first(split, seq, heads, head_dim);

  // An exception that leaves a thread ends the program, so ask first.
  if (const ropekit::Status status = rope.check(view, ropekit::starting_at(cache_length)); !status) {
    std::println(stderr, "{}", status.message());
    return false;
  }
  rotate(rope, view, count);
  rope.apply(ropekit::tokens_first(whole, seq, heads, head_dim), ropekit::starting_at(cache_length));

  const bool same = std::memcmp(split.data(), whole.data(), whole.size() * sizeof(float)) == 0;
  std::println("{}, {} threads: {}", name, count, same ? "same bits as one call" : "DIFFERS from one call");
  return same;
}

}  // namespace

int main() {
  ropekit::Config config;
  config.head_dim = head_dim;
  config.max_position = cache_length + seq;
  const Rope rope(config);

  bool same = true;
  for (const int count : {2, 3, 7}) {
    same &= matches_one_call("std::thread", rotate_on_std_threads, rope, count);
#ifdef _OPENMP
    same &= matches_one_call("OpenMP", rotate_with_openmp, rope, count);
#endif
  }
  return same ? 0 : 1;
}
