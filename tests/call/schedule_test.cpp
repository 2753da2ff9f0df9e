// The order of a call's work, from sizes alone.
#include <numeric>

#include "support/tensor.hpp"

using namespace test;
using namespace ropekit::detail;

namespace {

// Appends the numbers of a chunk's heads, which count through `[batch, seq, heads]`.
void append(std::vector<Index>& out, const Chunk& chunk, Index seq, Index heads) {
  const bool inside = chunk.tokens > 0 && chunk.heads > 0 && chunk.token + chunk.tokens <= seq && chunk.head >= 0 &&
                      chunk.head + chunk.heads <= heads;
  if (!inside) FAIL("a chunk is empty or leaves its batch item");
  for (Index token = chunk.token; token < chunk.token + chunk.tokens; ++token) {
    for (Index head = 0; head < chunk.heads; ++head)
      out.push_back((chunk.batch * seq + token) * heads + chunk.head + head);
  }
}

std::vector<Index> count_to(Index end) {
  std::vector<Index> out(static_cast<std::size_t>(end));
  std::iota(out.begin(), out.end(), 0);
  return out;
}

constexpr Tuning tuning{64, {2048, 256}, {1024, 1024}}, with_many_streams{64, {2048, 256, true}, {1024, 1024, true}};

}  // namespace

TEST_CASE("shares cover each head once, in order, and differ by at most one head or token") {
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    const Index batch = random.between(1, 3), seq = random.between(1, 6), heads = random.between(1, 6);
    const Index parts = random.between(1, random.flip() ? 4 : 120);
    const bool whole_tokens = random.flip();
    CAPTURE(batch, seq, heads, parts, whole_tokens);
    const Index unit = whole_tokens ? heads : 1, least = batch * seq * heads / unit / parts * unit;
    std::vector<Index> seen;
    bool balanced = true;
    for (Index part = 0; part < parts; ++part) {
      const std::size_t before = seen.size();
      Index chunks = 0;
      for_each_chunk_of_share(batch, seq, heads, {part, parts}, whole_tokens, [&](const Chunk& chunk) {
        append(seen, chunk, seq, heads);
        ++chunks;
      });
      const auto share = static_cast<Index>(seen.size() - before);
      balanced = balanced && (share == least || share == least + unit) && chunks <= batch + 2;
    }
    CHECK(balanced);
    CHECK(seen == count_to(batch * seq * heads));
  }
}

TEST_CASE("a share is found without overflow among any number of parts") {
  std::vector<Index> seen;
  const auto note = [&](const Chunk& chunk) { append(seen, chunk, Index{1} << 30, 1024); };
  for_each_chunk_of_share(4, Index{1} << 30, 1024, {INT64_MAX - 1, INT64_MAX}, false, note);
  for_each_chunk_of_share(4, Index{1} << 30, 1024, {(Index{1} << 42) - 1, INT64_MAX}, false, note);
  CHECK(seen == std::vector<Index>{(Index{1} << 42) - 1});
}

TEST_CASE("a plan's chunks fit the room, cover each head once, and start each token at its first head") {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Workload work{random.between(1, random.flip() ? 5 : 600),
                        random.between(1, 9),
                        Index{1} << random.between(2, 14),
                        512,
                        random.flip(),
                        random.flip(),
                        random.flip()};
    const Index room = random.flip() ? INT64_MAX : random.between(1, 64);
    CAPTURE(work.tokens, work.heads, work.head_bytes, work.reads_heads_first, work.writes_heads_first, work.copies,
            room);
    std::vector<Index> seen, next_head(static_cast<std::size_t>(work.tokens));
    bool fits = true, in_order = true;
    for_each_chunk({0, 0, work.tokens, 0, work.heads},
                   within_room(plan_for(work, trial % 3 == 0 ? with_many_streams : tuning), room),
                   [&](const Chunk& chunk) {
                     append(seen, chunk, work.tokens, work.heads);
                     fits = fits && chunk.tokens * chunk.heads <= room;
                     Index& next = next_head[static_cast<std::size_t>(chunk.token)];
                     in_order = in_order && std::exchange(next, chunk.head + chunk.heads) == chunk.head;
                   });
    CHECK(fits);
    CHECK(in_order);
    std::sort(seen.begin(), seen.end());
    CHECK((seen == count_to(work.tokens * work.heads)));
  }
}

TEST_CASE("a plan follows the layer's tuning only once a tensor outgrows the nearest cache") {
  const auto plan = [](Index bytes, bool heads_first) {
    const Plan made = plan_for({bytes / 4096, 8, 512, 4096, heads_first, heads_first, false}, tuning);
    return std::pair{made.heads, made.prefetch_bytes};
  };
  CHECK(plan(small_bytes, true) == std::pair<Index, Index>{8, 0});
  CHECK(plan(2 * small_bytes, true) == std::pair<Index, Index>{4, 0});
  CHECK(plan(2 * near_bytes, true) == std::pair<Index, Index>{4, 256});
  CHECK(plan(2 * near_bytes, false) == std::pair<Index, Index>{8, 256});
  CHECK(plan(streaming_bytes, true) == std::pair<Index, Index>{2, 512});
  CHECK(plan(streaming_bytes, false) == std::pair<Index, Index>{8, 1024});
}

TEST_CASE("where memory serves many streams, more heads go in lockstep, and tokens first is as it was") {
  const Index bytes = GENERATE(2 * small_bytes, 2 * near_bytes, streaming_bytes);
  const Workload heads_first{bytes / 8192, 16, 512, 512, true, true, false};
  CHECK(plan_for(heads_first, with_many_streams).heads == 8);
  CHECK((plan_for(heads_first, with_many_streams).prefetch_bytes != 0) == (bytes > near_bytes));
  constexpr Tuning in_cache_only{64, with_many_streams.cached, tuning.streaming};
  CHECK(plan_for(heads_first, in_cache_only).heads == (bytes == streaming_bytes ? 2 : 8));
  const Workload tokens_first{bytes / 8192, 16, 512, 8192, false, false, false};
  CHECK(plan_for(tokens_first, with_many_streams).heads == 16);
  CHECK(plan_for(tokens_first, with_many_streams).prefetch_bytes == plan_for(tokens_first, tuning).prefetch_bytes);
}

TEST_CASE("a copy with heads first takes a few long streams once it and its source fill the caches") {
  constexpr Tuning in_cache_only{32, with_many_streams.cached, {2048, 1024}};
  const auto plan = [&](Index bytes, Index head_bytes, bool reads_heads_first) {
    const Plan made =
        plan_for({bytes / 16 / head_bytes, 16, head_bytes, head_bytes, reads_heads_first, true, true}, in_cache_only);
    return std::vector{made.tokens, made.heads};
  };
  CHECK(plan(streaming_bytes / 4, 512, true) == std::vector<Index>{32, 8});
  CHECK(plan(streaming_bytes / 2, 512, true) == std::vector<Index>{512, 2});
  CHECK(plan(streaming_bytes / 2, 256, true) == std::vector<Index>{512, 4});
  CHECK(plan(streaming_bytes / 2, 512, false) == std::vector<Index>{32, 8});
  CHECK(plan(streaming_bytes, 512, false) == std::vector<Index>{8, 2});
}

TEST_CASE(
    "a processor that follows brief heads in its caches gets no prefetch, and fewer at a time from further away") {
  Tuning follows = with_many_streams;
  follows.follows_heads = true;
  const auto plan = [&](Index bytes, Index heads, bool writes_heads_first, bool is_brief) {
    const Plan made =
        plan_for({bytes / (2 * heads * 512), heads, 512, 512, true, writes_heads_first, true, true, is_brief}, follows);
    return std::vector<Index>{made.tokens, made.heads, made.prefetch_bytes};
  };
  CHECK(plan(near_bytes, 32, true, true) == std::vector<Index>{128, 16, 0});
  CHECK(plan(2 * near_bytes, 32, true, true) == std::vector<Index>{128, 6, 0});
  CHECK(plan(2 * near_bytes, 8, true, true) == std::vector<Index>{128, 8, 0});
  CHECK(plan(2 * near_bytes, 32, false, true) == std::vector<Index>{32, 32, 0});
  CHECK(plan(2 * near_bytes, 32, true, false) == std::vector<Index>{128, 6, 512});
  CHECK(plan(2 * streaming_bytes, 32, true, true) == std::vector<Index>{512, 4, 1024});
}

TEST_CASE("heads that crowd one set of the cache go fewer at a time, and fewest in a copy of floats") {
  Tuning follows = with_many_streams;
  follows.follows_heads = true;
  const auto heads = [&](Index bytes, bool copies, bool widens, bool crowds_cache, bool only_turns = true) {
    Workload work{bytes / (32 * 256), 32, 256, 256, true, true, copies, true, true};
    work.only_turns = only_turns;
    work.widens = widens;
    work.crowds_cache = crowds_cache;
    return plan_for(work, follows).heads;
  };
  const Index bytes = GENERATE(near_bytes / 2, 2 * near_bytes);
  CHECK(heads(bytes, true, false, true) == 2);
  CHECK(heads(bytes, true, true, true) == 4);
  CHECK(heads(bytes, false, false, true) == 4);
  CHECK(heads(bytes, false, true, true) >= 6);
  CHECK(heads(bytes, true, false, false) >= 6);
  CHECK(heads(bytes, true, false, true, false) == 4);
  CHECK(heads(bytes, false, true, true, false) == 4);
}

TEST_CASE("heads that take several passes fit the first-level cache, together with their destination") {
  const auto bytes = [](bool copies) { return 512 * room_for_passes({64, 8, 512, 4096, false, false, copies}); };
  CHECK(bytes(false) == small_bytes);
  CHECK(2 * bytes(true) == small_bytes);
}

TEST_CASE("in the second-level cache, only the widest vectors prefetch for a simple copy") {
  const auto prefetches = [](Index vector_bytes, bool is_simple) {
    const Tuning layer{vector_bytes, tuning.cached, tuning.streaming};
    return plan_for({32, 8, 512, 4096, false, false, true, is_simple}, layer).prefetch_bytes != 0;
  };
  CHECK(prefetches(64, true));
  CHECK(!prefetches(32, true));
  CHECK(prefetches(32, false));
  CHECK(!prefetches(16, false));
}

TEST_CASE("a layer may transpose all of a token's heads at once, unless narrow ones go to memory") {
  Tuning in_order = tuning;
  in_order.transposes_in_order = true;
  const auto heads = [&](Index bytes, Index head_bytes, bool reads_heads_first) {
    return plan_for({bytes / 32 / head_bytes, 32, head_bytes, 8192, reads_heads_first, true, true}, in_order).heads;
  };
  CHECK(heads(near_bytes, 256, false) == 32);
  CHECK(heads(streaming_bytes, 512, false) == 32);
  CHECK(heads(streaming_bytes, 256, false) == 4);
  CHECK(heads(streaming_bytes, 512, true) == 2);
}

TEST_CASE("a copy asks for memory sooner, and a transposing one for the tokens that it reads next") {
  CHECK(plan_for({8, 8, 512, 4096, false, false, false}, tuning).prefetch_bytes == 0);
  CHECK(plan_for({8, 8, 512, 4096, false, false, true}, tuning).prefetch_bytes == 256);
  const Plan transposing = plan_for({streaming_bytes / 4096, 8, 512, 5000, false, true, true}, tuning);
  CHECK(transposing.prefetch_bytes == transposing.tokens * 5000);
}

TEST_CASE("a format that rounds slowly is streamed only by the rotation itself, for several heads, or to scatter") {
  const auto route = [](Index heads, bool reads_heads_first, bool rounds_slowly, bool may_go_directly) {
    Workload work{1 << 20, heads, 512, 0, reads_heads_first, false, true};
    work.rounds_slowly = rounds_slowly;
    return streaming_for(work, tuning, may_go_directly);
  };
  CHECK(route(2, false, false, true) == Streaming::Directly);
  CHECK(route(2, false, false, false) == Streaming::FromStage);
  CHECK(route(8, false, true, true) == Streaming::Directly);
  CHECK(route(2, false, true, true) == Streaming::No);
  CHECK(route(8, false, true, false) == Streaming::No);
  CHECK(route(8, true, true, false) == Streaming::FromStage);
}

TEST_CASE("a processor that transposes in order streams to heads first only where the heads are wide") {
  Tuning in_order = tuning;
  in_order.transposes_in_order = true;
  const auto route = [](const Tuning& processor, Index head_bytes, bool reads_heads_first, bool rounds_slowly) {
    Workload work{streaming_bytes / 8 / head_bytes, 8, head_bytes, 8 * head_bytes, reads_heads_first, true, true};
    work.written_head_bytes = head_bytes;
    work.rounds_slowly = rounds_slowly;
    return streaming_for(work, processor, true);
  };
  CHECK(route(in_order, 128, false, false) == Streaming::No);
  CHECK(route(in_order, 256, false, true) == Streaming::Directly);
  CHECK(route(in_order, 192, true, false) == Streaming::No);
  CHECK(route(in_order, 256, true, false) == Streaming::Directly);
  CHECK(route(in_order, 256, true, true) == Streaming::No);
  CHECK(route(tuning, 128, true, false) == Streaming::Directly);

  Workload halves{streaming_bytes / 8 / 256, 8, 256, 256, true, true, true};
  halves.written_head_bytes = 256;
  halves.widens = true;
  CHECK(streaming_for(halves, in_order, true) == Streaming::Directly);
  halves.splits_lines = true;
  CHECK(streaming_for(halves, in_order, true) == Streaming::No);
}

TEST_CASE(
    "such a processor takes fewer heads where many would crowd the cache, and no more than it can hold lines for") {
  Tuning in_order = with_many_streams;
  in_order.transposes_in_order = true;
  const auto heads = [&](Index bytes, Index count, bool crowds_cache, Streaming streaming) {
    Workload work{bytes / count / 256, count, 256, count * 256, false, true, true, true, true, 256};
    work.only_turns = true;
    work.crowds_cache = crowds_cache;
    return plan_for(work, in_order, streaming).heads;
  };
  CHECK(heads(near_bytes, 32, false, Streaming::No) == 32);
  CHECK(heads(near_bytes, 32, true, Streaming::No) == 6);
  CHECK(heads(near_bytes, 4, true, Streaming::No) == 4);
  CHECK(heads(streaming_bytes, 32, true, Streaming::FromStage) == 32);
  CHECK(heads(streaming_bytes, 64, true, Streaming::Directly) == most_held_lines);
}
