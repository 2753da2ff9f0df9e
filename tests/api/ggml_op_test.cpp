// apply_ggml against the rope that the same arguments describe.
#include <thread>

#include "support/steps.hpp"

using namespace test;

namespace {

std::vector<std::int32_t> random_ids(Random& random, Index count) {
  std::vector<std::int32_t> ids;
  for (const Index position : random.positions(count, 0, 2999)) ids.push_back(static_cast<std::int32_t>(position));
  return ids;
}

void run(const GgmlRope& args, const View<const float>& source, const View<float>& destination,
         const std::vector<std::int32_t>& ids, int parts = 1) {
  const long before = allocations();
  for (int part = 0; part < parts; ++part)
    apply_ggml(args, source, into(destination), position_list(ids.data(), static_cast<Index>(ids.size())),
               {part, parts});
  const long made = allocations() - before;
  CHECK(made == 0);
}

}  // namespace

TEST_CASE("apply_ggml equals the rope of config_from_ggml, in every mode") {
  const int mode = GENERATE(GgmlRope::normal, GgmlRope::neox, GgmlRope::mrope, GgmlRope::imrope, GgmlRope::vision);
  for (unsigned seed = 0; seed < 16; ++seed) {
    CAPTURE(mode, seed);
    Random random(seed);
    const auto draw = [&](Index low, Index high) { return static_cast<int>(random.between(low, high)); };
    // Every other span is done in several sections, and some leave the last one a single pair.
    GgmlRope args{2 * (seed % 2 == 0 ? draw(1, 70) : (seed % 4 == 1 ? 257 : draw(258, 900))), mode};
    const bool vision = mode == GgmlRope::vision;
    const Index pairs = vision ? args.n_dims : args.n_dims / 2, axes = (mode & GgmlRope::mrope) != 0 ? 4 : 1;
    const Shape shape{draw(1, 2), draw(1, 3), draw(1, 3), 2 * pairs + (vision ? 0 : 3 * draw(0, 2))};
    args.n_offs = draw(0, shape.head_dim - 2 * pairs);
    args.backward = random.flip();
    for (int& section : args.sections) section = draw(0, pairs / 2);
    ++args.sections[0];
    Floats factors = random.values<float>(pairs);
    for (float& factor : factors) factor += 3;
    if (random.flip()) std::tie(args.freq_factors, args.n_freq_factors) = std::pair{factors.data(), pairs};
    if (random.flip()) std::tie(args.n_ctx_orig, args.freq_scale, args.ext_factor) = std::tuple{512, 0.25F, 1.0F};

    const auto ids = random_ids(random, axes * shape.seq);
    Floats wanted = random.values<float>(shape.elements());
    const GuardedTensor<float> source(random, shape, wanted), out(random, shape, Floats(wanted.size()));
    run(args, source.view, out.view, ids, draw(1, 4));
    run(args, source.view, source.view, ids, draw(1, 4));
    const Config config = config_from_ggml(args, shape.head_dim, 3000);
    RotaryEmbedding<float>(config).apply(view_of(wanted, shape), per_axis(ids.data(), axes, shape.seq));
    CHECK(distance(config, out.values(), wanted, 2 * bound<float>(3000)) <= 1);
    CHECK(same_bits(source.values(), out.values()));
  }
}

TEST_CASE("apply_ggml turns rows of 8,192, from a source with a stride of 0") {
  const GgmlRope args{GENERATE(64, 640, 8000, 8192), GENERATE(GgmlRope::normal, GgmlRope::neox)};
  Config config = config_of(8192, args.mode == GgmlRope::neox ? RopeKind::SplitHalf : RopeKind::Interleaved);
  config.rotary_dim = args.n_dims;
  const Floats head = Random(1).values<float>(8192);
  Floats out(4 * head.size());
  run(args, {head.data(), 1, 2, 2, 8192, 0, 0, 0}, tokens_first(out, 2, 2, 8192), {-7, 2000}, 3);
  for (const Index token : {0, 1}) {
    const Exact exact = rotated(config, widen(head.data(), 8192), {token == 0 ? -7.0L : 2000.0L});
    for (const Index i : {0, 1})
      CHECK(error_share(config, out.data() + (2 * token + i) * 8192, exact, bound<float>(2000)) <= 1);
  }
}

TEST_CASE("a decode step of apply_ggml has the bits of its token in a prefill, in any number of parts") {
  const GgmlRope args{GENERATE(64, 80, 128), GENERATE(GgmlRope::normal, GgmlRope::neox)};
  const Index batch = GENERATE(1, 2), parts = GENERATE(1, 2, 7);
  const Floats x = Random(4).values<float>(batch * 2 * 5 * 128);
  Floats whole(x.size()), by_token(x.size());
  const auto view = [&](auto* data) { return tokens_first(data, batch, 2, 5, 128); };
  run(args, view(x.data()), view(whole.data()), {11, 900}, 1);
  for (const int token : {0, 1}) {
    run(args, view(x.data()).slice_tokens(token, 1), view(by_token.data()).slice_tokens(token, 1),
        {token == 0 ? 11 : 900}, static_cast<int>(parts));
  }
  CHECK(same_bits(by_token, whole));
}

TEST_CASE("a prompt through apply_ggml meets the bound, and has the bits of its tokens one by one") {
  constexpr Index seq = 40;
  const GgmlRope args{GENERATE(6, 64, 80, 256, 512), GgmlRope::neox};
  const int first = GENERATE(-21, 3, 1 << 26, INT32_MIN, INT32_MAX - 39);
  const Index width = args.n_dims;
  std::vector<std::int32_t> ids;
  // They count up, but for one that repeats and one that leaps.
  for (int token = 0; token < seq; ++token) ids.push_back(token == 30 ? 77 : first + (token == 19 ? 18 : token));
  const Floats x = Random(5).values<float>(seq * width);
  Floats whole(x.size()), by_token(x.size());
  const auto view = [&](auto* data) { return tokens_first(data, seq, 1, width); };
  run(args, view(x.data()), view(whole.data()), ids);
  const Config config = config_of(width, RopeKind::SplitHalf);
  for (Index token = seq - 1; token >= 0; --token) {
    const std::int32_t id = ids[static_cast<std::size_t>(token)];
    run(args, view(x.data()).slice_tokens(token, 1), view(by_token.data()).slice_tokens(token, 1), {id});
    const Exact exact = rotated(config, widen(x.data() + token * width, width), {static_cast<long double>(id)});
    const long double size = std::abs(static_cast<long double>(id));
    const long double allowed = bound<float>(0) + (size <= 1 << 27 ? 0 : bound<double>(size));
    CHECK(error_share(config, whole.data() + token * width, exact, allowed) <= 1);
  }
  CHECK(same_bits(by_token, whole));
}

TEST_CASE("text among images has the bits of plain positions in apply_ggml, whatever lies on an unused axis") {
  constexpr Index seq = 30, width = 64;
  const auto is_text = [](int token) { return token < 11 || token > 16; };
  GgmlRope args{width, GgmlRope::mrope};
  std::fill_n(args.sections, 3, 12);
  std::vector<std::int32_t> ids;
  for (int axis = 0; axis < 4; ++axis) {
    for (int token = 0; token < seq; ++token) ids.push_back(axis == 3 ? 0 : 500 + token + (is_text(token) ? 0 : axis));
  }
  const Floats x = Random(6).values<float>(seq * width);
  Floats whole(x.size()), by_token(x.size()), plain(x.size());
  const auto view = [&](auto* data) { return tokens_first(data, seq, 1, width); };
  run(args, view(x.data()), view(whole.data()), ids);
  for (int token = 0; token < seq; ++token) {
    const auto on = [&](int axis) { return ids[static_cast<std::size_t>(axis * seq + token)]; };
    const auto source = view(x.data()).slice_tokens(token, 1);
    run(args, source, view(by_token.data()).slice_tokens(token, 1), {on(0), on(1), on(2), on(0)});
    run({width, GgmlRope::neox}, source, view(plain.data()).slice_tokens(token, 1), {on(0)});
    const auto head = [&](const Floats& all) {
      return Floats(all.begin() + token * width, all.begin() + (token + 1) * width);
    };
    CHECK(same_bits(head(whole), head(plain)) == is_text(token));
  }
  CHECK(same_bits(by_token, whole));
}

TEST_CASE("apply_ggml refuses before it writes") {
  Floats x = Random(2).values<float>(4096), factors(512, 1);
  const Floats before = x;
  const auto view = tokens_first(x.data(), 1, 2, 1024), other = tokens_first(x.data() + 2048, 1, 2, 1024);
  GgmlRope args{1024, GgmlRope::neox};
  CHECK_THROWS_WITH(run(args, view, other, {1, 2}), mentions("2 positions given"));
  CHECK_THROWS_WITH(run(args, view, other.slice_heads(0, 1), {1}), mentions("its destination has"));
  CHECK_THROWS_WITH(run(args, view, tokens_first(x.data() + 2047, 1, 2, 1024), {1}), mentions("share memory"));
  CHECK_THROWS_WITH(run(args, view, {other.data, 1, 2, 1, 1024, 0, 0, 0}, {1}), mentions("heads overlap"));
  CHECK_THROWS_WITH(run({1026, GgmlRope::neox}, view, other, {1}), mentions("do not fit"));
  factors.back() = 0;
  args.freq_factors = factors.data();
  args.n_freq_factors = 512;
  CHECK_THROWS_WITH(run(args, view, other, {1}), mentions("freq_factors[511]"));
  args.freq_factors = other.data;
  CHECK_THROWS_WITH(run(args, view, other, {1}), mentions("freq_factors and the destination"));
  CHECK(same_bits(x, before));
}

TEST_CASE("what a thread remembers of its last call changes no result") {
  std::vector<float> factors(16, 2), x = Random(9).values<float>(64), first(64), second(64);
  const auto view = [](std::vector<float>& values) { return tokens_first(values, 1, 2, 32); };
  const GgmlRope base{32, GgmlRope::mrope, 4096, 10000, 0.25F, 1, 1, 32, 1, {4, 4, 4, 4}, factors.data(), 16};
  const bool is_text = GENERATE(false, true);
  for (int change = 0; change < 9; ++change) {
    if (is_text && change == 1) continue;  // Sections make no difference to text.
    CAPTURE(is_text, change);
    GgmlRope args = base;
    std::int32_t ids[] = {700, 8, 9, 10};
    if (is_text) std::fill_n(ids, 4, 700);
    const auto run = [&](std::vector<float>& out) {
      apply_ggml(args, view(x), into(view(out)), position_list(ids, 4));
    };
    run(first);
    if (change == 0) args.freq_base = 500;
    if (change == 1) args.sections[3] = 1;
    if (change == 2) args.backward = true;
    if (change == 3) args.truncate = false;
    if (change == 4) args.freq_factors = nullptr;
    if (change == 5) factors[15] += 1;
    if (change == 6) ids[0] += 1;
    if (change == 7) ids[3] += 1000;
    if (change == 8) args.attn_factor = 2;
    run(second);
    CHECK_FALSE(same_bits(first, second));
    std::thread([&] { run(first); }).join();  // A new thread remembers nothing.
    CHECK(same_bits(first, second));

    // A refusal after the first frequencies were written must not leave them behind.
    GgmlRope refused = args;
    refused.freq_base = 1e-30F;
    CHECK_THROWS_AS(apply_ggml(refused, view(x), into(view(first)), position_list(ids, 4)), Error);
    run(first);
    CHECK(same_bits(first, second));
  }
}
