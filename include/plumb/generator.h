#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plumb/export.h"
#include "plumb/session.h"

namespace plumb {

struct CacheOptions {
  /// The most tokens in a sequence. 0 takes 4096, or the model's limit if that is lower. Memory is taken as it fills.
  int64_t capacity = 0;
  Precision precision = Precision::Float32;
};

/// How the next token is chosen. By default it is the likeliest.
struct Sampling {
  double temperature = 0;  ///< Above 0, tokens are drawn at random from those that the next three leave.
  int64_t top_k = 0;       ///< The likeliest so many; 0 for all.
  double top_p = 1;        ///< The likeliest that together have this probability.
  double min_p = 0;        ///< Those with at least this share of the highest probability.
  /// Above 1, makes the tokens of the sequence so far less likely.
  double repetition_penalty = 1;
  std::vector<int64_t> suppressed;  ///< Never chosen.
  /// Fixes the draws. Without it, the session's seed does, if there is one.
  std::optional<uint64_t> seed;
};

/// Runs a language model on one sequence of tokens, whose keys and values it keeps. One thread at a time may use it.
/// A call that fails leaves the sequence as it was.
class PLUMB_API Generator {
 public:
  explicit Generator(const Model& model, SessionOptions options = {}, CacheOptions cache = {});
  Generator(Generator&& other) noexcept;
  Generator& operator=(Generator&& other) noexcept;
  ~Generator();

  /// Appends tokens, and returns the logits of the next one, which last until the next call. After the first such call,
  /// feeding one token allocates nothing.
  std::span<const float> feed(std::span<const int64_t> tokens);
  /// The same, with the logits after each of the tokens: float32 [tokens, vocabulary].
  Tensor feed_all(std::span<const int64_t> tokens);
  /// Chooses the next token and appends it.
  int64_t next(const Sampling& sampling = {});
  /// Feeds `prompt`, and calls `next` until it gives one of `stop_tokens`, `most_tokens` have come, or `on_token`
  /// returns false. Returns the new tokens, the last one too.
  std::vector<int64_t> generate(std::span<const int64_t> prompt, int64_t most_tokens,
                                std::span<const int64_t> stop_tokens = {}, const Sampling& sampling = {},
                                const std::function<bool(int64_t token)>& on_token = {});

  /// Starts a new sequence.
  void reset() { truncate(0); }
  /// Keeps only the first `length` tokens.
  void truncate(int64_t length);
  /// For the decoder of an encoder-decoder: starts a new sequence, which attends to this output of the encoder.
  void attend_to(const Tensor& encoder_output);
  /// As `Session::cancel`.
  void cancel() noexcept;

  std::span<const int64_t> tokens() const;
  int64_t capacity() const;

 private:
  friend struct GeneratorAccess;
  class State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace plumb
