// Runs a GGUF model with the stock RoPE and with ropekit's, and prints their perplexities and times as Markdown.
#include <llama-cpp.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "stopwatch.hpp"

namespace {

using stopwatch::Kernel;
using Tokens = std::vector<llama_token>;

constexpr int cache_cells = 1024, prefill_tokens = 512, decode_steps = 32;
constexpr int kept_at_front = 4, dropped = 128, scored_after_shift = 256;

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

Tokens read_tokens(const llama_model* model, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(std::istreambuf_iterator<char>(file), {});
  text.erase(text.find_last_not_of(" \r\n") + 1);
  Tokens tokens(cache_cells);
  const int count = llama_tokenize(llama_model_get_vocab(model), text.data(), static_cast<int>(text.size()),
                                   tokens.data(), cache_cells, /*add_special=*/true, /*parse_special=*/false);
  require(count > prefill_tokens + decode_steps,
          path + " has " + std::to_string(std::abs(count)) + " tokens; it needs " +
              std::to_string(prefill_tokens + decode_steps + 1) + " to " + std::to_string(cache_cells));
  tokens.resize(static_cast<std::size_t>(count));
  return tokens;
}

// A model that reads one text from its start.
class Reader {
 public:
  Reader(llama_model* model, Tokens text)
      : text_(std::move(text)), vocabulary_(llama_vocab_n_tokens(llama_model_get_vocab(model))) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = cache_cells;
    context_.reset(llama_init_from_model(model, params));
    require(context_ != nullptr, "llama.cpp could not make a context for the model");
    require(llama_memory_can_shift(memory()), "llama.cpp cannot shift this model's context");
  }

  void rewind(int threads) {
    llama_set_n_threads(context_.get(), threads, threads);
    llama_memory_clear(memory(), /*data=*/true);
    next_ = position_ = 0;
  }

  // The tokens that are still to be read and have a successor to predict.
  int remaining() const { return static_cast<int>(text_.size()) - 1 - next_; }

  void read(int count, bool all_logits = false) {
    const llama_batch_ext_ptr batch(llama_batch_ext_init(context_.get()));
    for (int i = 0; i < count; ++i, ++next_, ++position_) {
      llama_batch_ext_add_token(batch.get(), 0, text_.at(next_));
      llama_batch_ext_set_pos(batch.get(), i, &position_);
      llama_batch_ext_set_output_logits(batch.get(), i, all_logits || i == count - 1);
    }
    require(llama_process(context_.get(), LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0, "llama_process failed");
    llama_synchronize(context_.get());
  }

  // llama.cpp turns the cached keys during the next read.
  void shift() {
    llama_memory_seq_rm(memory(), 0, kept_at_front, kept_at_front + dropped);
    llama_memory_seq_add(memory(), 0, kept_at_front + dropped, -1, -dropped);
    position_ -= dropped;
  }

  double perplexity_of_rest() {
    const int first = next_, count = remaining();
    read(count, /*all_logits=*/true);
    double loss = 0;
    for (int i = 0; i < count; ++i) {
      const float* logits = llama_get_logits_ith(context_.get(), i);
      const double largest = *std::max_element(logits, logits + vocabulary_);
      double sum = 0;
      for (int token = 0; token < vocabulary_; ++token) sum += std::exp(logits[token] - largest);
      loss += largest + std::log(sum) - logits[text_[first + i + 1]];
    }
    return std::exp(loss / count);
  }

 private:
  llama_memory_t memory() const { return llama_get_memory(context_.get()); }

  const Tokens text_;
  const int vocabulary_;
  llama_context_ptr context_;
  int next_ = 0;
  llama_pos position_ = 0;
};

double perplexity(Reader& reader, Kernel kernel, bool after_shift) {
  stopwatch::restart(kernel);
  reader.rewind(1);
  if (after_shift) {
    reader.read(reader.remaining() - scored_after_shift);
    reader.shift();
  }
  const double result = reader.perplexity_of_rest();
  stopwatch::seconds_inside(after_shift ? GGML_TYPE_F16 : GGML_TYPE_F32);  // Throws if the kernel was bypassed.
  return result;
}

void print_perplexities(Reader& reader) {
  std::printf("| Perplexity | Stock | ropekit |\n|---|--:|--:|\n");
  for (const bool after_shift : {false, true}) {
    const double stock = perplexity(reader, stopwatch::stock, after_shift);
    const double ours = perplexity(reader, stopwatch::ropekit, after_shift);
    std::printf("| %s | %.4f | %.4f |\n", after_shift ? "After a context shift" : "The whole text", stock, ours);
  }
}

constexpr std::array<const char*, 3> phases = {"Prefill", "Decode, per token", "Shift"};

// Seconds, one value for each round.
struct Samples {
  std::vector<double> inside, whole;
};

void time_round(Reader& reader, Kernel kernel, int threads, std::array<Samples, phases.size()>& of_phase) {
  const auto time = [&](Samples& samples, ggml_type type, int reads, int tokens) {
    stopwatch::restart(kernel);
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < reads; ++i) reader.read(tokens);
    samples.whole.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / reads);
    samples.inside.push_back(stopwatch::seconds_inside(type) / reads);
  };
  reader.rewind(threads);
  time(of_phase[0], GGML_TYPE_F32, 1, prefill_tokens);
  time(of_phase[1], GGML_TYPE_F32, decode_steps, 1);
  reader.shift();
  time(of_phase[2], GGML_TYPE_F16, 1, 1);  // The cache is f16. The nodes of the token that sets off the shift are f32.
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

void print_times(Reader& reader, int rounds) {
  std::printf(
      "\n| Inside RoPE | Threads | Stock, µs | ropekit, µs | Speed-up | The floor's | Stock's share | ropekit's share "
      "|\n");
  std::printf("|---|--:|--:|--:|--:|--:|--:|--:|\n");
  for (int threads = 1; threads <= stopwatch::max_threads; ++threads) {
    std::array<Samples, phases.size()> of_kernel[stopwatch::kernel_count];
    // The kernels take turns, and take turns at going first, so that a drift of the machine's speed hits all.
    for (int turn = 0; turn < stopwatch::kernel_count * rounds; ++turn) {
      const auto kernel = static_cast<Kernel>((turn + turn / stopwatch::kernel_count) % stopwatch::kernel_count);
      time_round(reader, kernel, threads, of_kernel[kernel]);
    }
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
      const Samples &stock = of_kernel[stopwatch::stock][phase], &ours = of_kernel[stopwatch::ropekit][phase];
      const double before = median(stock.inside), after = median(ours.inside);
      std::printf("| %s | %d | %.1f | %.1f | %.2f× | %.2f× | %.2f%% | %.2f%% |\n", phases[phase], threads, 1e6 * before,
                  1e6 * after, before / after, before / median(of_kernel[stopwatch::floor][phase].inside),
                  100 * before / median(stock.whole), 100 * after / median(ours.whole));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::string model_path, text_path;
  int rounds = 7;
  CLI::App app("Compares the stock RoPE of llama.cpp with ropekit's on a model.");
  app.add_option("text", text_path, "The text to read")->required()->check(CLI::ExistingFile);
  app.add_option("model", model_path, "A GGUF file")->required()->check(CLI::ExistingFile);
  app.add_option("--rounds", rounds, "Timed runs of each kernel; 0 gives the perplexities alone")
      ->check(CLI::Range(0, 1000))
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  llama_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  llama_backend_init();
  const llama_model_ptr model(llama_model_load_from_file(model_path.c_str(), llama_model_default_params()));
  require(model != nullptr, "llama.cpp cannot load " + model_path);
  Reader reader(model.get(), read_tokens(model.get(), text_path));
  print_perplexities(reader);
  if (rounds > 0) print_times(reader, rounds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "measure: %s\n", error.what());
  return 1;
}
