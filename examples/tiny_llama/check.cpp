// Compares the decoder with what make_reference.py recorded from transformers: with the model's pairing, with the wrong
// one, and with the other one after the weights are converted.
#include <algorithm>
#include <cmath>
#include <print>
#include <stdexcept>

#include "decoder.hpp"
#include "safetensors.hpp"

namespace {

using tiny_llama::Matrix;
using tiny_llama::Model;
using tiny_llama::Tokens;

constexpr std::size_t fewest_tokens = 512, decode_steps = 16;

// A share of the largest logit. Both sides sum in f32 in different orders, and transformers' angles are f32 too.
constexpr double tolerance = 1e-4;

struct Run {
  Tokens text;
  Matrix logits;
  Tokens greedy;  // The continuation of `text`.
};

Run read_reference(const std::string& path, const Model& model) {
  tiny_llama::Safetensors file(path);
  const Tokens text = file.integers("text"), greedy = file.integers("greedy");
  if (text.size() < fewest_tokens || greedy.empty()) {
    throw std::runtime_error(path + " needs " + std::to_string(fewest_tokens) + " tokens of text and a continuation");
  }
  return {text, file.matrix("logits", text.size(), model.embedding.rows), greedy};
}

// Two prefill chunks and then single tokens, so that the logits cover every way of using the cache.
Run run(const Model& model, const Tokens& text, std::size_t greedy_count) {
  tiny_llama::Decoder decoder(model);
  Matrix logits;
  const auto feed_until = [&](std::size_t end) {
    append_rows(logits, decoder.feed(Tokens(text.data() + logits.rows, text.data() + end)));
  };
  feed_until(text.size() / 2);
  feed_until(text.size() - decode_steps);
  while (logits.rows < text.size()) feed_until(logits.rows + 1);
  return {text, logits, decoder.generate(logits, greedy_count)};
}

double perplexity(const Run& run) {
  double surprise = 0;
  for (std::size_t token = 1; token < run.text.size(); ++token) {
    const float* logits = run.logits.row(token - 1);
    double total = 0;
    for (std::size_t id = 0; id < run.logits.columns; ++id) total += std::exp(double{logits[id]});
    surprise += std::log(total) - logits[run.text[token]];
  }
  return std::exp(surprise / static_cast<double>(run.text.size() - 1));
}

// The largest size of any element of `a - b`; infinite if one is NaN.
double largest_difference(const Matrix& a, const Matrix& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    const double difference = std::abs(a.values[i] - b.values[i]);
    largest = std::isnan(difference) ? HUGE_VAL : std::max(largest, difference);
  }
  return largest;
}

struct Agreement {
  double logit_difference;
  bool same_greedy;
};

Agreement compare(const char* label, const Model& model, const Run& reference) {
  const Run ours = run(model, reference.text, reference.greedy.size());
  const Agreement agreement{largest_difference(ours.logits, reference.logits), ours.greedy == reference.greedy};
  std::println("{:18} {:12} perplexity {:.4f}, largest logit difference {:.2g}, greedy tokens {}", label,
               ropekit::name(model.rope.kind), perplexity(ours), agreement.logit_difference,
               agreement.same_greedy ? "the same" : "differ");
  return agreement;
}

bool check(const std::string& folder) {
  Model model = tiny_llama::load_model(folder);
  const Run reference = read_reference(folder + "/reference.safetensors", model);
  const Matrix zeros(reference.logits.rows, reference.logits.columns);
  const double allowed = tolerance * largest_difference(reference.logits, zeros);
  std::println("{} tokens and {} greedy ones; logits may differ by {:.2g}", reference.text.size(),
               reference.greedy.size(), allowed);
  const auto matches = [&](Agreement agreement) {
    return agreement.logit_difference <= allowed && agreement.same_greedy;
  };

  const ropekit::RopeKind own = model.rope.kind;
  const ropekit::RopeKind other =
      own == ropekit::RopeKind::SplitHalf ? ropekit::RopeKind::Interleaved : ropekit::RopeKind::SplitHalf;
  const Agreement right = compare("right pairing", model, reference);

  model.rope.kind = other;
  const Agreement wrong = compare("wrong pairing", model, reference);
  model.rope.kind = own;

  tiny_llama::convert_pairing(model, other);
  const Agreement converted = compare("converted weights", model, reference);
  std::println("{:31} perplexity {:.4f}", "transformers", perplexity(reference));

  // If the wrong pairing came close, this model would prove nothing about RoPE.
  return std::isfinite(allowed) && matches(right) && matches(converted) && wrong.logit_difference > 100 * allowed;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("give one argument: a folder that make_reference.py wrote");
  const bool passed = check(argv[1]);
  std::puts(passed ? "passed" : "FAILED");
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::println(stderr, "tiny_llama_check: {}", error.what());
  return 2;
}
