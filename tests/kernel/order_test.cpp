// Which order a long row gets. routes_test.cpp checks that each gives the same bits.
#include "support/steps.hpp"

using namespace test;
using detail::Portable;

namespace {

constexpr Index head_bytes = 1024;

// Heads of 256 floats, whose memory is never touched.
struct Job : detail::Rotation<float> {
  detail::Byte source = 0, destination = 0;
  detail::RowStart start{};

  Job(Index heads, Index tokens, Index head_stride, bool copies) : Rotation{} {
    from = {&source, head_stride, 0};
    to = {copies ? &destination : &source, head_stride, 0};
    count = {tokens, heads};
    pairs = 128;
    starts = &start;
    starts_end = &start + 1;
  }

  bool takes_stretches() const { return detail::gains_from_stretches<Portable, float>(*this); }
  bool takes_repeats() const { return detail::gains_from_repeats<Portable, float>(*this); }
};

}  // namespace

TEST_CASE("many heads go a stretch at a time only if they spread over the cache, and are close at hand") {
  CHECK(Job(16, 4, head_bytes, false).takes_stretches());
  CHECK(Job(16, 4, 5 * head_bytes, false).takes_stretches());
  CHECK(!Job(16, 4, 4 * head_bytes, false).takes_stretches());
  CHECK(!Job(16, 4, -4 * head_bytes, false).takes_stretches());
  CHECK(!Job(16, 4, head_bytes, true).takes_stretches());
  CHECK(!Job(16, 32, head_bytes, false).takes_stretches());
}

TEST_CASE("of a prefetched tensor, only one or two heads go a stretch at a time") {
  const Index heads = GENERATE(1, 2, 3, 8);
  Job job(heads, 1000, head_bytes, true);
  job.prefetch_bytes = 1024;
  CHECK(job.takes_stretches() == (heads <= 2));
  CHECK(job.takes_repeats());
}

TEST_CASE("a copy is read in order from a smaller size than a tensor in place") {
  CHECK(!Job(16, 8, head_bytes, true).takes_repeats());
  CHECK(Job(16, 9, head_bytes, true).takes_repeats());
  CHECK(!Job(16, 32, head_bytes, false).takes_repeats());
}
