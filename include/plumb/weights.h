#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace plumb {

enum class WeightPrecision { Float16, Int8, Int4 };

/// Stores the weights of matrix products and the tables of embeddings in fewer bits. With integers, products also round
/// their inputs to 8 bits as they run.
struct WeightOptions {
  WeightPrecision format = WeightPrecision::Int8;
  /// Text for a language model, as its token ids. Three quarters guide the rounding, and the rest judges the result.
  std::vector<int64_t> sample_tokens;
};

/// On the tokens that were held out.
struct TextQuality {
  int64_t tokens = 0;
  double source_perplexity = 0;
  double perplexity = 0;
  double agreement = 0;  ///< The share of positions with the source's likeliest token.
};

struct WeightReport {
  /// How many matrices got each of "fp16", "int8" and "int4".
  std::map<std::string, int64_t> matrices;
  int64_t weights = 0;  ///< In those matrices.
  int64_t bytes = 0;
  std::optional<TextQuality> quality;
};

}  // namespace plumb
