#pragma once

#include <map>
#include <memory>
#include <span>

#include "compiler/compress/feedback.h"
#include "compiler/compress/matrices.h"
#include "plumb/weights.h"

namespace plumb::compress {

/// Whether it is a language model with a cache and no encoder.
bool takes_text(const Network& network);

/// Text that such a model draws from its own predictions, the same each time.
std::vector<int64_t> written_by(const Network& network);

/// Of the inputs of each product. Products that read one value share them.
std::map<Key, std::shared_ptr<InputMoments>> input_moments(const Network& source, std::span<const int64_t> tokens,
                                                           Multiplier& multiply);

/// A language model's answers on some text, against which its compressed forms are judged.
class SampleText {
 public:
  /// Throws if the model is no decoder that takes these tokens, or they are too few.
  SampleText(const Network& source, std::span<const int64_t> tokens);

  std::span<const int64_t> guiding() const { return guiding_; }
  /// The mean Kullback-Leibler divergence from the source, on a few of the guiding tokens.
  double divergence(const Network& changed);
  TextQuality quality(const Network& changed) const;

 private:
  const Network& source_;
  std::span<const int64_t> guiding_;
  std::span<const int64_t> held_out_;
  size_t window_;
  Tensor trial_answers_;
};

}  // namespace plumb::compress
