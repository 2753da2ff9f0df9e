// A tensor too large for the caches is walked and written in other ways, and must agree with its pieces.
#include <numeric>

#include "support/steps.hpp"

using namespace test;

TEST_CASE("a tensor that streams from memory has the same bits as its pieces") {
  constexpr Index heads = 7, seq = 3800, width = 160;  // Just over 16 MiB.
  const RotaryEmbedding<float> rope(config_of(width, RopeKind::SplitHalf));
  const auto input = Random(3).values<float>(heads * seq * width);
  for (const bool by_token : {true, false}) {
    auto whole = input, pieces = input;
    rope.apply(by_token ? tokens_first(whole, seq, heads, width) : heads_first(whole, heads, seq, width),
               starting_at(9));
    auto piece = by_token ? tokens_first(pieces, seq, heads, width) : heads_first(pieces, heads, seq, width);
    piece.seq = 100;
    for (Index first = 0; first < seq; first += 100) {
      piece.data = pieces.data() + first * piece.seq_stride;
      rope.apply(piece, starting_at(9 + first));
    }
    CHECK(same_bits(whole, pieces));
  }
}

TEST_CASE("a destination that is written past the caches has the same bits as its pieces") {
  constexpr Index heads = 7, seq = 3800, width = 160, margin = 8;
  // Whether each side has tokens first, and how many elements the destination lies past a multiple of 16 bytes.
  const auto [reads_by_token, writes_by_token, skew] = GENERATE(table<bool, bool, Index>(
      {{true, true, 0}, {true, false, 0}, {false, true, 0}, {false, false, 0}, {true, true, 1}}));
  Config config = config_of(width, RopeKind::SplitHalf);
  config.rotary_dim = 128;
  const RotaryEmbedding<float> rope(config);
  static const auto input = Random(3).values<float>(heads * seq * width);
  const auto view = [&](auto* data, bool by_token) {
    return by_token ? tokens_first(data, seq, heads, width) : heads_first(data, heads, seq, width);
  };
  std::vector<float> whole(input.size() + 2 * margin, 9), pieces = whole;
  const auto source = view(input.data(), reads_by_token);
  for (const Index part : {2, 0, 1})
    rope.apply(source, into(view(whole.data() + margin + skew, writes_by_token)), starting_at(9), Part{part, 3});
  for (Index first = 0; first < seq; first += 100) {
    rope.apply(source.slice_tokens(first, 100),
               into(view(pieces.data() + margin + skew, writes_by_token).slice_tokens(first, 100)),
               starting_at(9 + first));
  }
  CHECK(same_bits(whole, pieces));
}

TEMPLATE_TEST_CASE("whole heads that are streamed out have the same bits as their pieces", "", float, float16, bfloat16,
                   double) {
  constexpr Index heads = 5, line = 64 / sizeof(TestType);
  // Whether each side has tokens first, and how many bytes the destination lies past a cache line. The widest row has
  // no room on the stack.
  const auto [width, kind, reads_by_token, writes_by_token, skew] =
      GENERATE(table<Index, RopeKind, bool, bool, Index>({{128, RopeKind::SplitHalf, true, false, 0},
                                                          {64, RopeKind::Interleaved, false, true, 16},
                                                          {512, RopeKind::SplitHalf, false, false, 0},
                                                          {576, RopeKind::Interleaved, true, true, 48}}));
  const Index seq = detail::streaming_bytes / (heads * width * detail::size_of<TestType>)+1;
  const RotaryEmbedding<TestType> rope(config_of(width, kind, seq));
  static const auto input =
      Random(3).values<TestType>(detail::streaming_bytes / detail::size_of<TestType> + heads * 576);
  std::vector<int> positions(static_cast<std::size_t>(seq));
  std::iota(positions.begin(), positions.end(), 0);
  if (writes_by_token) std::reverse(positions.begin(), positions.begin() + 150);
  const auto view = [&](auto* data, bool by_token) {
    return by_token ? tokens_first(data, seq, heads, width) : heads_first(data, heads, seq, width);
  };
  std::vector<TestType> whole(input.size() + 2 * line), pieces = whole;
  const auto start =
      (64 - static_cast<Index>(reinterpret_cast<std::uintptr_t>(whole.data()) % 64) + skew) / detail::size_of<TestType>;
  const auto source = view(input.data(), reads_by_token);
  rope.apply(source, into(view(whole.data() + start, writes_by_token)), positions, Scale{0.7});
  for (Index first = 0; first < seq; first += 100) {
    const Index count = std::min<Index>(seq - first, 100);
    rope.apply(source.slice_tokens(first, count),
               into(view(pieces.data() + start, writes_by_token).slice_tokens(first, count)),
               position_list(positions.data() + first, count), Scale{0.7});
  }
  CHECK(same_bits(whole, pieces));
}

TEMPLATE_TEST_CASE("heads first are streamed out whole wherever their tokens meet in a cache line", "", float, float16,
                   double) {
  constexpr Index unit = detail::stream_unit / sizeof(TestType), line = 4 * unit;
  // The destination starts `skew` units past a line, and has `gap` units between its heads, which must stay as they
  // are. A width of 80 goes through a stage.
  const auto [heads, width, reads_by_token, skew, gap] = GENERATE(
      table<Index, Index, bool, Index, Index>({{3, 128, false, 3, 0}, {70, 192, true, 0, 1}, {5, 80, true, 2, 1}}));
  const Index seq = detail::streaming_bytes / (heads * width * detail::size_of<TestType>)+3;
  Config config = config_of(width, reads_by_token ? RopeKind::SplitHalf : RopeKind::Interleaved, seq + 9);
  // Only AVX2 holds lines, so it also serves where AVX-512 is the best path.
  if (width % 64 == 0 && is_supported(Path::Avx2)) config.path = Path::Avx2;
  const RotaryEmbedding<TestType> rope(config);
  static const auto input = Random(5).values<TestType>((detail::streaming_bytes + (1 << 19)) / sizeof(TestType));
  const auto source =
      reads_by_token ? tokens_first(input.data(), seq, heads, width) : heads_first(input.data(), heads, seq, width);
  const Index stride = seq * width + gap * unit;
  std::vector<TestType> whole(static_cast<std::size_t>(heads * stride + 2 * line), TestType(9.0F)), pieces = whole;
  const Index start =
      line - detail::into_line(detail::bytes_of(whole.data())) / detail::size_of<TestType> + skew * unit;
  const auto view = [&](TestType* data) {
    return View<TestType>{data + start, 1, heads, seq, width, 0, stride, width};
  };
  for (const Index part : {1, 0}) rope.apply(source, into(view(whole.data())), starting_at(9), Part{part, 2});
  for (Index first = 0; first < seq; first += 100) {
    const Index count = std::min<Index>(seq - first, 100);
    rope.apply(source.slice_tokens(first, count), into(view(pieces.data()).slice_tokens(first, count)),
               starting_at(9 + first));
  }
  CHECK(same_bits(whole, pieces));
}

#ifdef ROPEKIT_X86
TEST_CASE("stretches of any length and alignment are streamed out exactly") {
  constexpr Index unit = detail::stream_unit, stride = 17 * unit;
  alignas(64) detail::Byte from[2 * 12 * unit], to[3 * stride];
  std::iota(std::begin(from), std::end(from), detail::Byte{1});
  for (const bool scattered : {false, true}) {
    for (Index skew = 0; skew < 64; skew += unit) {
      for (Index bytes = unit; bytes <= 12 * unit; bytes += unit) {
        std::vector<detail::Byte> wanted(sizeof to);
        std::ranges::fill(to, 0);
        for (const Index i : {0, 1}) std::copy_n(from + i * bytes, bytes, wanted.begin() + skew + i * stride);
        detail::stream_stretches(from, to + skew, 2, bytes, stride, scattered);
        detail::finish_streaming();
        CAPTURE(scattered, skew, bytes);
        CHECK(std::ranges::equal(to, wanted));
      }
    }
  }
}
#endif

TEST_CASE("a large copy shares the stage of a normed operand in its call") {
  constexpr Index heads = 33, seq = 1000, width = 128;
  const RotaryEmbedding<float> rope(config_of(width, RopeKind::SplitHalf));
  Floats q = Random(1).values<float>(seq * heads * width), k = Random(2).values<float>(seq * 2 * width);
  const Floats weights = Random(3).values<float>(width);
  Floats out(q.size());
  std::vector<q8_0> cache(k.size() / 32), wanted = cache;
  const auto queries = tokens_first(q, seq, heads, width), keys = tokens_first(k, seq, 2, width);
  rope.apply_qk(fused(queries, into(tokens_first(out, seq, heads, width))),
                fused(keys, into(tokens_first(cache, seq, 2, width)), RmsNorm{weights}), starting_at(0));
  rope.apply(queries, starting_at(0));
  rope.apply(keys, into(tokens_first(wanted, seq, 2, width)), starting_at(0), RmsNorm{weights});
  CHECK(same_bits(out, q));
  CHECK(same_bits(cache, wanted));
}

TEST_CASE("a large destination is right with very wide heads, or with gaps between them") {
  constexpr Index heads = 4;
  const auto [width, stride] = GENERATE(table<Index, Index>({{1056, 1056}, {128, 144}}));
  const Index seq = (16 << 20) / 4 / heads / width + 1;
  const RotaryEmbedding<float> rope(config_of(width, RopeKind::SplitHalf, seq));
  Floats x = Random(8).values<float>(seq * heads * width), out(static_cast<std::size_t>(seq * heads * stride), 9);
  const View<float> destination{out.data(), 1, heads, seq, width, 0, stride, heads * stride};
  rope.apply(tokens_first(x, seq, heads, width), into(destination), starting_at(0));
  rope.apply(tokens_first(x, seq, heads, width), starting_at(0));
  Floats wanted(out.size(), 9);
  for (Index head = 0; head < seq * heads; ++head)
    std::copy_n(x.data() + head * width, width, wanted.data() + head * stride);
  CHECK(same_bits(out, wanted));
}
