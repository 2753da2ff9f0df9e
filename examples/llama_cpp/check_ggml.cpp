// Computes RoPE nodes with an installed ggml and again with ropekit, and compares them.
#include <ggml-cpu.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <print>
#include <random>
#include <rope.hpp>
#include <vector>

#include "ggml_rope.hpp"

namespace {

using ropekit::GgmlRope;

constexpr int head_dim = 128, heads = 5, seq = 37, batch = 2, threads = 3, last_position = 255;

struct Case {
  const char* name;
  GgmlRope args;
};

std::vector<Case> cases(const std::vector<float>& freq_factors) {
  GgmlRope yarn{head_dim, GgmlRope::neox};
  yarn.n_ctx_orig = 4096;
  yarn.freq_scale = 0.25F;
  yarn.ext_factor = 1;

  GgmlRope divided{head_dim, GgmlRope::normal};
  divided.freq_factors = freq_factors.data();
  divided.n_freq_factors = head_dim / 2;

  const auto with_sections = [](int n_dims, int mode, int first, int second, int third) {
    GgmlRope args{n_dims, mode};
    args.sections[0] = first;
    args.sections[1] = second;
    args.sections[2] = third;
    return args;
  };
  return {{"normal", {head_dim, GgmlRope::normal}},
          {"neox", {head_dim, GgmlRope::neox}},
          {"partial", {40, GgmlRope::neox}},
          {"yarn", yarn},
          {"freq_factors", divided},
          {"mrope", with_sections(head_dim, GgmlRope::mrope, 16, 24, 24)},
          {"imrope", with_sections(head_dim, GgmlRope::imrope, 24, 20, 20)},
          {"vision", with_sections(head_dim / 2, GgmlRope::vision, 32, 32, 0)}};
}

bool has_sections(const GgmlRope& args) { return (args.mode & GGML_ROPE_TYPE_MROPE) != 0; }

ggml_tensor* add_ggml_rope(ggml_context* context, ggml_tensor* in, ggml_tensor* positions, GgmlRope args) {
  ggml_tensor* factors = nullptr;
  if (args.freq_factors != nullptr) {
    factors = ggml_new_tensor_1d(context, GGML_TYPE_F32, args.n_freq_factors);
    std::copy_n(args.freq_factors, args.n_freq_factors, ggml_get_data_f32(factors));
  }
  if (has_sections(args)) {
    return (args.backward ? ggml_rope_multi_back : ggml_rope_multi)(
        context, in, positions, factors, args.n_dims, args.sections, args.mode, args.n_ctx_orig, args.freq_base,
        args.freq_scale, args.ext_factor, args.attn_factor, args.beta_fast, args.beta_slow);
  }
  return (args.backward ? ggml_rope_ext_back : ggml_rope_ext)(
      context, in, positions, factors, args.n_dims, args.mode, args.n_ctx_orig, args.freq_base, args.freq_scale,
      args.ext_factor, args.attn_factor, args.beta_fast, args.beta_slow);
}

// Q as engines have it: a strided view into a fused QKV tensor. Its values lie in [-1, 1].
ggml_tensor* random_q(ggml_context* context, ggml_type type, std::mt19937& random) {
  ggml_tensor* qkv = ggml_new_tensor_4d(context, type, head_dim, 3 * heads, seq, batch);
  std::uniform_real_distribution<float> value(-1, 1);
  for (int i = 0; i < ggml_nelements(qkv); ++i) ggml_set_f32_1d(qkv, i, value(random));
  return ggml_view_4d(context, qkv, head_dim, heads, seq, batch, qkv->nb[1], qkv->nb[2], qkv->nb[3], 0);
}

// ggml forms pair j's angle by j multiplications in f32, so it is off by up to (2j + 4) x 2^-24 of itself. At base
// 10000 and up to 64 pairs that is under 8 x 2^-24 radians per position. A rotated pair here is shorter than 2, where
// f16 values lie at most 2^-10 apart.
double allowed_difference(ggml_type type) {
  return 2 * last_position * std::ldexp(8, -24) + (type == GGML_TYPE_F16 ? std::ldexp(1, -10) : 0);
}

bool matches_ggml(const Case& test, ggml_type type) {
  const std::unique_ptr<ggml_context, decltype(&ggml_free)> owner(ggml_init({16 << 20, nullptr, false}), ggml_free);
  ggml_context* context = owner.get();
  std::mt19937 random(1);
  ggml_tensor* q = random_q(context, type, random);
  ggml_tensor* positions = ggml_new_tensor_1d(context, GGML_TYPE_I32, has_sections(test.args) ? 4 * seq : seq);
  std::uniform_int_distribution<int> position(0, last_position);
  for (int i = 0; i < positions->ne[0]; ++i) ggml_set_i32_1d(positions, i, position(random));

  ggml_tensor* theirs = add_ggml_rope(context, q, positions, test.args);
  ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, theirs);
  GGML_ASSERT(ggml_graph_compute_with_ctx(context, graph, threads) == GGML_STATUS_SUCCESS);

  // The same node, with a result of its own.
  ggml_tensor node = *theirs;
  const ggml_tensor* ours = ggml_set_zero(ggml_dup_tensor(context, theirs));
  node.data = ours->data;
  for (int thread = 0; thread < threads; ++thread) ropekit_ggml_rope(&node, thread, threads);

  double largest = 0;
  bool matches = true;
  for (int i = 0; i < ggml_nelements(ours); ++i) {
    const double difference = std::abs(ggml_get_f32_1d(ours, i) - ggml_get_f32_1d(theirs, i));
    largest = std::max(largest, difference);
    matches &= difference <= allowed_difference(type);
  }
  std::println("{:12} {:9} {}  largest difference {:.1e}, allowed {:.1e}{}", test.name, ggml_op_name(node.op),
               ggml_type_name(type), largest, allowed_difference(type), matches ? "" : "  FAILED");
  return matches;
}

}  // namespace

int main() {
  ggml_cpu_init();
  std::vector<float> freq_factors;
  freq_factors.reserve(head_dim / 2);
  for (int j = 0; j < head_dim / 2; ++j) freq_factors.push_back(1 + static_cast<float>(j) / 8);

  bool matches = true;
  for (Case& test : cases(freq_factors)) {
    for (const bool backward : {false, true}) {
      test.args.backward = backward;
      for (const ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16}) matches &= matches_ggml(test, type);
    }
  }
  return matches ? 0 : 1;
}
