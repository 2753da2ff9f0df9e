// Natural mistakes are refused before any write, by the one-token shortcut as by the general path.
#include "support/steps.hpp"

using namespace test;

namespace {

using Rope = RotaryEmbedding<float>;

// Memory that holds tensors and, for the mistakes below, positions and slots too.
struct Arena {
  const Rope rope{config_of(8, RopeKind::SplitHalf, 8)};
  Floats x = Random(1).values<float>(256);

  const int* zeros_at(std::size_t first) { return static_cast<int*>(std::memset(&x[first], 0, 2 * sizeof(int))); }

  template <class... Arguments>
  void refuses(const char* message, const Arguments&... arguments) const {
    const Floats before = x;
    CHECK_THAT(rope.check(arguments...).message(), mentions(message));
    CHECK_THROWS_WITH(rope.apply(arguments...), mentions(message));
    CHECK(same_bits(x, before));
  }

  // Returns whether the call is accepted. Either way it must match the general path, which a call in parts takes.
  template <class Key, class Positions, class... Options>
  bool accepts_as_general_path(const View<float>& q, const Key& k, const Positions& positions,
                               const Options&... options) {
    const Floats before = x;
    const Status verdict = rope.check_qk(q, k, positions, options...);
    if (!verdict) {
      CHECK_THROWS_WITH(rope.apply_qk(q, k, positions, options...), verdict.message());
      REQUIRE(same_bits(x, before));
      return false;
    }
    rope.apply_qk(q, k, positions, options...);
    const Floats by_shortcut = x;
    std::copy(before.begin(), before.end(), x.begin());
    for (const int part : {0, 1}) rope.apply_qk(q, k, positions, Part{part, 2});
    REQUIRE(same_bits(x, by_shortcut));
    return true;
  }
};

}  // namespace

TEST_CASE_METHOD(Arena, "positions, slots and weights inside the written memory are refused") {
  const Index seq = GENERATE(1, 2);
  const auto view = tokens_first(&x[64], seq, 2, 8), cache = tokens_first(&x[128], 2, 2, 8);
  const auto end = static_cast<std::size_t>(64 + seq * 16);
  const auto list_at = [&](std::size_t first) { return position_list(zeros_at(first), seq); };
  refuses("the positions and the memory being written", view, list_at(end - 1));
  refuses("the positions and the memory being written", view, list_at(65 - static_cast<std::size_t>(seq)));
  CHECK(rope.check(view, list_at(end)).ok());
  CHECK(rope.check(view, list_at(64 - static_cast<std::size_t>(seq))).ok());
  refuses("the slots and", view, into(cache), list_at(0), to_slots(list_at(159)));
  refuses("the positions and", view, into(cache), list_at(128), to_slots(list_at(0)));
  CHECK(rope.check(view, into(cache), list_at(64), to_slots(list_at(64))).ok());
  refuses("the norm's weights and", view, list_at(0), RmsNorm{Weights{&x[57], 8}});
  CHECK(rope.check(view, list_at(0), RmsNorm{Weights{&x[56], 8}}).ok());
  CHECK_THAT(rope.check(view, shifted_by(list_at(64))).message(), mentions("the positions and"));
  CHECK_THAT(rope.check(view, converted_from(rope, list_at(64), list_at(0))).message(), mentions("the positions and"));
  const auto k = cache.slice_tokens(0, seq);
  CHECK_THAT(rope.check_qk(view, k, list_at(128)).message(), mentions("the positions and"));
  CHECK_THAT(rope.check_qk(fused(view, RmsNorm{Weights{k.data, 8}}), k, list_at(0)).message(), mentions("weights and"));
  CHECK_THROWS_WITH(rope.write_rows(cos_then_sin(&x[64], seq, 4), list_at(64)), mentions("share memory"));
}

TEST_CASE_METHOD(Arena, "weights of the wrong length are refused, with the name of the norm that they fit") {
  const auto view = tokens_first(x.data(), 1, 3, 8);
  const auto position = position_list(zeros_at(100), 1);
  const auto weights = [&](Index count) { return Weights{&x[128], count}; };
  refuses("That many are for RmsNormAcrossHeads", view, position, RmsNorm{weights(24)});
  for (const Index count : {-8, 0, 7, 9}) refuses("it needs 8", view, position, RmsNorm{weights(count)});
  CHECK_THAT(rope.check(view, position, GemmaRmsNorm{weights(24)}).message(), mentions("RmsNormAcrossHeads"));
  CHECK_THAT(rope.check(view, position, RmsNormAcrossHeads{weights(8)}).message(), mentions("for RmsNorm,"));
  CHECK_THAT(rope.check(view, position, RmsNormAcrossHeads{weights(16)}).message(), mentions("it needs 24"));
  const Floats never_loaded;
  CHECK_FALSE(rope.check(view, position, RmsNorm{never_loaded}).ok());

  Config latent = config_of(24, RopeKind::SplitHalf, 8);
  latent.rotary_dim = 8;
  latent.rotary_offset = 16;
  CHECK(Rope(latent).check(view, position).ok());
  for (const Weights& any : {weights(8), weights(24), no_weights})
    CHECK_THAT(Rope(latent).check(view, position, RmsNorm{any}).message(), mentions("only the rotated 8"));
}

TEST_CASE_METHOD(Arena, "padding does not write its slot over a real token's") {
  Floats cache(16), wanted(x.begin(), x.begin() + 16);
  const std::vector<int> positions{3, -1}, slots{0, 0};
  const auto write = [&](Index first, Index count) {
    rope.apply(tokens_first(x.data(), 2, 2, 8).slice_tokens(first, count), into(tokens_first(cache, 1, 2, 8)),
               position_list(positions.data() + first, count), SkipNegative{}, to_slots(slots.data() + first, count));
  };
  write(0, 2);
  write(1, 1);
  rope.apply(tokens_first(wanted, 1, 2, 8), position_list(positions.data(), 1));
  CHECK(same_bits(cache, wanted));
}

TEST_CASE_METHOD(Arena, "one token is refused, or turned, exactly as the general path does it") {
  Random random(2);
  const Floats fresh = x;
  int accepted = 0;
  const auto mostly = [&](Index usual, Index low, Index high) {
    return random.between(0, 24) == 0 ? random.between(low, high) : usual;
  };
  for (int trial = 0; trial < 1500; ++trial) {
    CAPTURE(trial);
    std::copy(fresh.begin(), fresh.end(), x.begin());
    const Index heads = random.between(1, 3);
    const auto any_view = [&](Index first) {
      float* data = mostly(1, 0, 3) == 0 ? nullptr : x.data() + mostly(first, 48, 200);
      return View<float>{data, mostly(1, 0, 1), mostly(heads, -1, 3), 1, mostly(8, 6, 10), 0, mostly(8, -12, 12), 0};
    };
    const View<float> q = any_view(48), k = any_view(96), cache = any_view(160);
    const auto list_of = [&](Index first, Index value) {
      const auto stored = static_cast<int>(value);
      return position_list(static_cast<int*>(std::memcpy(x.data() + mostly(first, 2, 200), &stored, 4)),
                           mostly(1, 0, 2));
    };
    const auto position = list_of(0, mostly(5, -3, 12)), slot = list_of(1, mostly(0, -1, 2));
    const Scale scale{mostly(0, 0, 2) == 0 ? 0.5 : 1e10};
    const auto key = fused(k, into(cache), scale, to_slots(slot));
    const Part whole{mostly(0, -1, 1), 1};
    if (accepts_as_general_path(q, key, position, whole)) ++accepted;
  }
  CHECK(accepted > 300);
  CHECK(accepted < 1200);
}

TEST_CASE_METHOD(Arena, "slices of one buffer are refused, or turned, exactly as the general path does it") {
  Random random(3);
  x = random.values<float>(2048);
  int accepted = 0;
  const auto near = [&](Index usual) { return random.between(0, 7) == 0 ? usual + random.between(-9, 9) : usual; };
  for (int trial = 0; trial < 3000; ++trial) {
    CAPTURE(trial);
    const Index batch = random.between(1, 2), seq = random.between(1, 3), token = random.flip() ? 32 : 40;
    const auto slice = [&](Index first) {
      return View<float>{x.data() + near(first), batch, 2, seq, 8, near(seq * token), near(8), near(token)};
    };
    const View<float> q = slice(100), k = slice(116);
    const std::vector<Index> ids{near(2), near(3), near(4)};
    const auto positions = position_list(random.between(0, 30) == 0 ? nullptr : ids.data(), seq);
    if (accepts_as_general_path(q, k, positions)) ++accepted;
  }
  CHECK(accepted > 600);
  CHECK(accepted < 2400);
}

TEST_CASE("scalings that can only be a slip are refused") {
  Config config = config_of(8, RopeKind::SplitHalf);
  for (const Scaling& slip :
       std::initializer_list<Scaling>{YarnScaling{32768, 4}, YarnScaling{4, 32768, 1, 32}, Llama3Scaling{8192, 8}}) {
    config.scaling = slip;
    CHECK_THAT(Rope::check_config(config).message(), mentions("swapped"));
    CHECK_THROWS_WITH(ComputedRope<float>(config), mentions("swapped"));
  }
}

TEST_CASE("a scaling that lost its value to an exception is refused") {
  struct Unreadable {
    [[noreturn]] operator DivisorScaling() const { throw std::runtime_error("unreadable"); }
  };
  Config config = config_of(8, RopeKind::SplitHalf);
  CHECK_THROWS(config.scaling.emplace<DivisorScaling>(Unreadable{}));
  REQUIRE(config.scaling.valueless_by_exception());
  CHECK_THAT(Rope::check_config(config).message(), mentions("lost its value"));
}
