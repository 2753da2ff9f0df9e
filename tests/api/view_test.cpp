// The ways to hand over tensors and positions, and what is refused.
#include <array>
#include <limits>
#include <set>

#include "support/tensor.hpp"

using namespace test;

namespace {

constexpr Index huge = std::numeric_limits<Index>::max();
using Rope = RotaryEmbedding<float>;

// The members of std::mdspan that ropekit uses.
template <std::size_t Rank>
struct Mdspan {
  using element_type = float;
  float* data;
  std::array<int, Rank> extents, strides;

  static constexpr std::size_t rank() { return Rank; }
  int extent(std::size_t axis) const { return extents[axis]; }
  int stride(std::size_t axis) const { return strides[axis]; }
  float* data_handle() const { return data; }
};

std::vector<Index> fields(const View<float>& view) {
  return {view.batch, view.heads, view.seq, view.head_dim, view.batch_stride, view.head_stride, view.seq_stride};
}

template <class Change>
std::string refusal_of(const Change& change) {
  Config config = config_of(8, RopeKind::SplitHalf);
  change(config);
  CHECK_THROWS_AS(Rope(config), Error);
  return Rope::check_config(config).message();
}

// Every element's offset, with repeats.
std::multiset<Index> offsets_of(const View<float>& view, const float* origin) {
  std::multiset<Index> offsets;
  for_each_head({view.batch, view.heads, view.seq, view.head_dim}, [&](Index b, Index h, Index t) {
    for (Index i = 0; i < view.head_dim; ++i)
      offsets.insert(view.data - origin + b * view.batch_stride + h * view.head_stride + t * view.seq_stride + i);
  });
  return offsets;
}

}  // namespace

TEST_CASE("views come from pointers, containers and mdspans") {
  std::vector<float> x(240);
  CHECK(fields(heads_first(x, 2, 3, 5, 8)) == std::vector<Index>{2, 3, 5, 8, 120, 40, 8});
  CHECK(fields(tokens_first(x.data(), 2, 5, 3, 8)) == std::vector<Index>{2, 3, 5, 8, 120, 8, 24});
  CHECK(fields(heads_first(Mdspan<4>{x.data(), {2, 3, 5, 8}, {120, 40, 8, 1}})) == fields(heads_first(x, 2, 3, 5, 8)));
  CHECK(fields(tokens_first(Mdspan<3>{x.data(), {5, 3, 8}, {48, 8, 1}})) == std::vector<Index>{1, 3, 5, 8, 48, 8, 48});
  float array[8] = {};
  CHECK_THROWS_WITH(heads_first(array, 2, 1, 8), mentions("the array holds 8"));
  CHECK_THROWS_WITH(heads_first(x, 3, 5, 8), mentions("holds 240 elements; the view's sizes give 120"));
  CHECK_THROWS_WITH(heads_first(Mdspan<3>{x.data(), {3, 5, 8}, {1, 3, 15}}), mentions("last stride is 15"));
}

TEST_CASE("every form of positions gives the same bits") {
  const Rope rope(config_of(8, RopeKind::Interleaved));
  const auto input = Random(1).values<float>(96);
  const auto run = [&](const auto& positions) {
    auto x = input;
    rope.apply(tokens_first(x, 2, 3, 2, 8), positions);
    return x;
  };
  const auto expected = run(starting_at(1023));
  const std::uint32_t raw[] = {1023, 1024, 1025};
  CHECK(same_bits(run(starting_at(1023, 3)), expected));
  const std::int16_t one_axis[1][3] = {{1023, 1024, 1025}};
  CHECK(same_bits(run(per_axis(one_axis, 1, 3)), expected));
  CHECK(same_bits(run(raw), expected));
  CHECK(same_bits(run(position_list(raw, 3)), expected));
  CHECK(same_bits(run(std::array<std::uint64_t, 3>{1023, 1024, 1025}), expected));
  CHECK(same_bits(run(std::vector<int>{1023, 1024, 1025, 1023, 1024, 1025}), expected));
  CHECK(same_bits(run(RowPerToken{}), run(std::vector<int>{0, 1, 2, 3, 4, 5})));
}

TEST_CASE("Q and K interleave in a fused buffer, and V is untouched") {
  const Rope rope(config_of(64, GENERATE(from_range(both_kinds)), 4096, GENERATE(from_range(supported_paths()))));
  auto qkv = Random(2).values<float>(Index{70} * 512), expected = qkv;
  View<float> q = tokens_first(qkv.data(), 70, 4, 64), k = tokens_first(qkv.data() + 256, 70, 2, 64);
  q.seq_stride = k.seq_stride = 512;
  rope.apply_qk(q, k, starting_at(1000));
  for (Index t = 0; t < 70; ++t) rope.apply(tokens_first(expected.data() + t * 512, 1, 6, 64), starting_at(1000 + t));
  CHECK(same_bits(qkv, expected));
}

TEST_CASE("a view may hold a trailing rotary part alone") {
  Config config = config_of(192, RopeKind::Interleaved);
  config.rotary_dim = 64;
  config.rotary_offset = 128;
  auto q = Random(3).values<float>(192);
  std::vector<float> k(q.begin() + 128, q.end());
  const auto before = k;
  Rope(config).apply_qk(heads_first(q, 1, 1, 192), heads_first(k, 1, 1, 64), starting_at(9));
  CHECK(same_bits(k, {q.begin() + 128, q.end()}));
  CHECK_FALSE(same_bits(k, before));
  config.rotary_offset = 0;
  CHECK_THAT(Rope(config).check(heads_first(k, 1, 1, 64), starting_at(9)).message(), mentions("head_dim 64"));
}

TEST_CASE("an empty view does nothing") {
  const Rope rope(config_of(8, RopeKind::SplitHalf));
  float* none = nullptr;
  CHECK_NOTHROW(rope.apply(heads_first(none, 4, 0, 8), std::vector<int>{}));
  CHECK_NOTHROW(rope.apply(heads_first(none, 0, 4, 8), starting_at(huge)));
  CHECK_NOTHROW(rope.apply(heads_first(none, huge, 0, huge, 8), starting_at(0), Part{1, 2}));
  auto q = Random(4).values<float>(8), alone = q;
  rope.apply_qk(heads_first(none, 0, 1, 8), heads_first(q, 1, 1, 8), starting_at(5));
  rope.apply(heads_first(alone, 1, 1, 8), starting_at(5));
  CHECK(same_bits(q, alone));
}

TEST_CASE("a bad config is refused by name") {
  CHECK_THAT(refusal_of([](Config& c) { c.head_dim = 0; }), mentions("head_dim is 0"));
  CHECK_THAT(refusal_of([](Config& c) { c.head_dim = max_head_dim + 2; }), mentions("head_dim is 4098"));
  CHECK_THAT(refusal_of([](Config& c) { c.head_dim = 33; }), mentions("rotary_dim is 33"));
  for (const Index rotary : {0, 7, 10, -2}) {
    CHECK_THAT(refusal_of([&](Config& c) { c.rotary_dim = rotary; }), mentions("rotary_dim is"));
  }
  for (const Index offset : {Index{-1}, Index{1}, huge}) {
    CHECK_THAT(refusal_of([&](Config& c) { c.rotary_offset = offset; }), mentions("rotary_offset is"));
  }
  for (const double bad : {0.0, -1.0, std::nan(""), HUGE_VAL}) {
    CHECK_THAT(refusal_of([&](Config& c) { c.base = bad; }), mentions("base is"));
    CHECK_THAT(refusal_of([&](Config& c) { c.gain = bad; }), mentions("gain is"));
  }
  for (const Index limit : {Index{0}, Index{-1}, max_max_position + 1, huge}) {
    CHECK_THAT(refusal_of([&](Config& c) { c.max_position = limit; }), mentions("max_position is"));
  }
  CHECK_THAT(refusal_of([](Config& c) { c = config_of(4096, c.kind, max_max_position); }), mentions("over the limit"));
  CHECK_THAT(refusal_of([](Config& c) { c.kind = RopeKind::Unset; }), mentions("pairing is unset"));
  CHECK_THAT(refusal_of([](Config& c) { c.axes = {2, {0, 1, 2, 0}}; }), mentions("pair 2 has axis 2"));
  CHECK_THAT(refusal_of([](Config& c) { c.axes = {2, {0, 1}}; }), mentions("axes.of_pair has 2"));
  CHECK_THAT(refusal_of([](Config& c) { c.axes = {max_axes + 1, {0, 1, 2, 0}}; }), mentions("axes is 9"));
  CHECK_THAT(refusal_of([](Config& c) { c.path = is_supported(Path::Neon) ? Path::Avx2 : Path::Neon; }),
             mentions("this machine lacks"));
  CHECK_THROWS_WITH((RotaryEmbedding<float, RopeKind::Interleaved>(config_of(8, RopeKind::SplitHalf))),
                    mentions("Interleaved by template argument, but Config::kind is SplitHalf"));
}

TEST_CASE("a bad call is refused by name, before any write") {
  const Rope rope(config_of(8, RopeKind::SplitHalf, 8));
  auto x = Random(5).values<float>(96);
  const auto before = x;
  const auto view = heads_first(x.data(), 2, 3, 8), other = heads_first(x.data() + 48, 2, 3, 8);
  const auto refuses = [&](const char* message, const auto&... arguments) {
    CHECK_THAT(rope.check(arguments...).message(), mentions(message));
    CHECK_THROWS_WITH(rope.apply(arguments...), mentions(message));
    CHECK(same_bits(x, before));
  };
  using List = std::vector<int>;
  CHECK(rope.check(view, List{0, 7, 7}).ok());
  CHECK(rope.check(view, starting_at(5)).ok());
  refuses("position of token 2 is 8; it must be 0 to 7", view, List{0, 7, 8});
  refuses("position of token 1 is -1", view, List{0, -1, 2});
  refuses("position of token 2 is 8", view, List{-1, 0, 8}, SkipNegative{});
  refuses("position of token 1 is 18446744073709551615", view, std::vector<std::uint64_t>{0, ~0ULL, 0}, SkipNegative{});
  refuses("2 positions given", view, List{0, 1});
  refuses("4 positions given", view, List{0, 1, 2, 3});
  refuses("0 positions given", view, position_list<int>(nullptr, 3));
  refuses("position of token 2 is 8", view, starting_at(6));
  refuses("position of token 0 is -1", view, starting_at(-1));
  refuses("overflow", view, starting_at(huge));
  refuses("counts 2 tokens", view, starting_at(0, 2));
  refuses("per_axis has 2 axes", view, per_axis(List(6).data(), 2, 3));
  refuses("head_dim 6", heads_first(x.data(), 2, 3, 6), starting_at(0));
  refuses("negative", heads_first(x.data(), -2, 3, 8), starting_at(0));
  refuses("null data", heads_first(static_cast<float*>(nullptr), 2, 3, 8), starting_at(0));
  refuses("overflow", heads_first(x.data(), huge, 3, 8), starting_at(0));
  refuses("overflow", View<float>{x.data(), 1, 2, 3, 8, 0, 8, -huge - 1}, starting_at(0));
  refuses("overflow", View<float>{x.data(), 1, 2, 5, 8, 0, 8, Index{1} << 62}, starting_at(0));
  refuses("heads overlap", View<float>{x.data(), 1, 2, 3, 8, 0, 23, 8}, starting_at(0));
  refuses("heads overlap", View<float>{x.data(), 1, 2, 3, 8, 0, 8, 8}, starting_at(0));
  refuses("heads overlap", View<float>{x.data(), 2, 2, 3, 8, 0, 24, 8}, starting_at(0));
  refuses("Part is 2 of 2", view, starting_at(0), Part{2, 2});
  refuses("Part is -1 of 2", view, starting_at(0), Part{-1, 2});
  refuses("position of token 2 is 8", view, starting_at(6), Part{0, 2});
  refuses("Scale is", view, starting_at(0), Scale{std::nan("")});
  refuses("weight for the view is null", view, starting_at(0), RmsNorm{});
  refuses("epsilon is -1", view, starting_at(0), RmsNorm{Weights{before.data(), 8}, -1});
  refuses("share memory", view, into(heads_first(x.data() + 47, 2, 3, 8)), starting_at(0));
  refuses("share memory", view, into(tokens_first(x.data(), 3, 2, 8)), starting_at(0));
  const View<float> one_head{x.data(), 1, 1, 3, 8, 0, 0, 8}, one_token{x.data(), 1, 3, 1, 8, 0, 8, 0},
      items{x.data(), 3, 1, 1, 8, 8, 0, 0};
  for (const View<float>& source : {one_head, one_token, items}) {
    View<float> spread = source;
    spread.batch_stride = spread.head_stride = spread.seq_stride = 16;
    refuses("share memory", source, into(spread), starting_at(0));
  }
  refuses("position of token 8 is 8", heads_first(x.data(), 3, 1, 3, 8), RowPerToken{});
  refuses("its destination has 1, 2, 2, 8", view, into(heads_first(x.data() + 48, 2, 2, 8)), starting_at(0));
  refuses("its destination has 1, 1, 3, 8", view, into(heads_first(x.data() + 48, 1, 3, 8)), starting_at(0));
  refuses("heads overlap in the destination", view, into(View<float>{x.data() + 48, 1, 2, 3, 8, 0, 8, 8}),
          starting_at(0));
  refuses("slot of token 1 is 3", view, into(other), starting_at(0), to_slots(List{0, 3, -1}));
  refuses("2 slots given", view, into(other), starting_at(0), to_slots(List{0, 1}));
  refuses("share memory", view, into(view), starting_at(0), to_slots(List{0, 1, 2}));
  refuses("shift of token 0 is -8", view, shifted_by(-8));
  refuses("shift of token 1 is 8", view, shifted_by(List{-7, 8, 7}));

  CHECK_THROWS_WITH(rope.apply_qk(view, view, starting_at(0)), mentions("Q and K share memory"));
  CHECK_THROWS_WITH(rope.apply_qk(view, heads_first(other.data, 2, 2, 8), starting_at(0)), mentions("must agree"));
  CHECK_THROWS_WITH(rope.apply_qk(view, heads_first(other.data, 2, 3, 4), starting_at(0)), mentions("K has head_dim"));
  CHECK_THROWS_WITH(rope.apply_qk(view, heads_first(other.data, 2, 1, 3, 8), starting_at(0)), mentions("must agree"));
  std::vector<float> spare(48);
  const auto third = heads_first(spare, 2, 3, 8);
  CHECK_THAT(rope.check_qk(fused(view, into(other)), other, starting_at(0)).message(),
             mentions("Q's destination and K"));
  CHECK_THAT(rope.check_qk(view, fused(other, into(view)), starting_at(0)).message(),
             mentions("Q and K's destination"));
  CHECK_THAT(rope.check_qk(fused(view, into(third)), fused(other, into(third)), starting_at(0)).message(),
             mentions("and K's share"));
  CHECK(same_bits(x, before));
}

TEST_CASE("an image grid needs a position for each axis") {
  Config config = config_of(4, RopeKind::SplitHalf, 8);
  config.axes = {2, {0, 1}, true};
  std::vector<float> x(4);
  const int ids[] = {1, 2}, far_ids[] = {1, 8};
  const Rope rope(config);
  CHECK_THAT(rope.check(heads_first(x, 1, 1, 4), starting_at(0)).message(), mentions("needs per_axis"));
  CHECK(rope.check(heads_first(x, 1, 1, 4), per_axis(ids, 2, 1)).ok());
  CHECK_FALSE(rope.check(heads_first(x, 1, 1, 4), per_axis(far_ids, 2, 1)).ok());
  const int padding[] = {1, -1};
  x = {1, 2, 3, 4};
  rope.apply(heads_first(x, 1, 1, 4), per_axis(padding, 2, 1), SkipNegative{});
  CHECK(x == std::vector<float>{1, 2, 3, 4});
  CHECK_THROWS_WITH(per_axis(ids, 2, 1).slice(1, 1), mentions("leaves the 1 positions"));
}

TEST_CASE("the overlap checks agree with counting elements") {
  const Rope rope(config_of(2, RopeKind::SplitHalf));
  std::vector<float> x(2000);
  Random random(6);
  int apart = 0, shared = 0;
  for (int i = 0; i < 20000; ++i) {
    const auto stride = [&] { return random.between(-30, 30); };
    const View<float> q{
        x.data() + 1000, random.between(1, 2), random.between(1, 3), random.between(1, 4), 2, stride(), stride(),
        stride()};
    const View<float> k{q.data + stride(),
                        q.batch,
                        random.between(1, 3),
                        q.seq,
                        2,
                        random.flip() ? q.batch_stride : stride(),
                        stride(),
                        random.flip() ? q.seq_stride : stride()};
    if (!rope.check(q, starting_at(0)) || !rope.check(k, starting_at(0))) continue;
    const auto in_q = offsets_of(q, x.data()), in_k = offsets_of(k, x.data());
    REQUIRE(std::adjacent_find(in_q.begin(), in_q.end()) == in_q.end());
    const bool meet = std::any_of(in_k.begin(), in_k.end(), [&](Index offset) { return in_q.count(offset) != 0; });
    REQUIRE(rope.check_qk(q, k, starting_at(0)).ok() == !meet);
    ++(meet ? shared : apart);
  }
  CHECK(std::min(apart, shared) > 1000);
}
