#include "compiler/compress/compress.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "compiler/compress/rounding.h"
#include "compiler/compress/sample_text.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb {
namespace {

using namespace compress;

/// What sample text may add to the size that 4 bits take without it.
constexpr double extra_share = 1.0 / 7;
constexpr size_t most_trials = 32;

/// An error in an embedding or in the logits has nothing to average it out.
bool is_delicate(const Matrix& matrix) {
  constexpr int64_t vocabulary_ratio = 8;
  return matrix.is_table || matrix.outputs() > vocabulary_ratio * matrix.depth();
}

Replacements unguided(const std::vector<Matrix>& matrices, WeightPrecision precision) {
  Replacements chosen;
  for (const Matrix& matrix : matrices) {
    WeightElement element =
        precision == WeightPrecision::Int4 && !is_delicate(matrix) ? WeightElement::Int4 : WeightElement::Int8;
    if (precision == WeightPrecision::Float16) {
      const WeightFormat* format = matrix.constant->format();
      if (format != nullptr ? format->element != WeightElement::Float32
                            : matrix.constant->type().dtype != DType::Float32)
        continue;
      element = WeightElement::Float16;
    }
    if (ConstantPtr weights = rounded(matrix.floats(), element)) chosen[key_of(*matrix.constant)] = std::move(weights);
  }
  return chosen;
}

/// A matrix at both widths.
struct Candidate {
  Key key;
  std::string role;  ///< Its name without the numbers, which the same matrix of each layer shares.
  bool is_delicate;
  ConstantPtr wide;
  Rounded narrow;
  double harm = 0;

  double extra_bytes() const { return static_cast<double>(wide->storage().size() - narrow.constant->storage().size()); }
};

std::vector<Candidate> candidates_of(const Network& network, const std::vector<Matrix>& matrices,
                                     const SampleText& text, Replacements& wide) {
  // A sample has one subject, and the model's own text has many.
  std::vector<int64_t> tokens = written_by(with_weights(network, unguided(matrices, WeightPrecision::Int4)));
  tokens.insert(tokens.end(), text.guiding().begin(), text.guiding().end());
  Multiplier multiply;
  auto moments = input_moments(network, tokens, multiply);
  std::vector<Candidate> candidates;
  for (const Matrix& matrix : matrices) {
    const Key key = key_of(*matrix.constant);
    const Tensor weights = matrix.floats();
    const ConstantPtr at_8_bits = rounded(weights, WeightElement::Int8);
    if (!at_8_bits) continue;
    wide[key] = at_8_bits;
    if (!moments.contains(key)) continue;
    std::string role = format("{} {}", weights.shape(), matrix.name);
    role.erase(std::remove_if(role.begin() + static_cast<ptrdiff_t>(role.find(' ')), role.end(),
                              [](unsigned char c) { return std::isdigit(c); }),
               role.end());
    candidates.push_back(
        {key, role, is_delicate(matrix), at_8_bits, rounded_with_feedback(weights, *moments[key], multiply)});
    moments.erase(key);
  }
  return candidates;
}

/// Tries the matrices of one role in neighbouring layers together, and shares out their harm by their noise.
void measure_harm(std::vector<Candidate>& candidates, const Network& network, const Replacements& wide,
                  SampleText& text) {
  std::map<std::string, std::vector<Candidate*>> by_role;
  for (Candidate& candidate : candidates) by_role[candidate.role].push_back(&candidate);
  const size_t together = (candidates.size() + most_trials - 1) / most_trials;
  const double floor = text.divergence(with_weights(network, wide));
  for (const auto& [role, members] : by_role) {
    for (size_t first = 0; first < members.size(); first += together) {
      const auto group = std::span(members).subspan(first, std::min(together, members.size() - first));
      Replacements trial = wide;
      double noise = 0;
      for (const Candidate* member : group) {
        trial[member->key] = member->narrow.constant;
        noise += member->narrow.noise;
      }
      const double harm = text.divergence(with_weights(network, trial)) - floor;
      for (Candidate* member : group)
        member->harm = noise > 0 && std::isfinite(harm) ? harm * member->narrow.noise / noise : 0;
    }
  }
}

Replacements guided_by_text(const Network& network, const std::vector<Matrix>& matrices, SampleText& text) {
  Replacements chosen;
  std::vector<Candidate> candidates = candidates_of(network, matrices, text, chosen);
  measure_harm(candidates, network, chosen, text);
  double spare = 0;
  for (const Candidate& one : candidates) {
    const double unguided = static_cast<double>((one.is_delicate ? one.wide : one.narrow.constant)->storage().size());
    spare += unguided * extra_share + (one.is_delicate ? one.extra_bytes() : 0);
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Candidate& one) { return one.harm / one.extra_bytes(); });
  for (const Candidate& one : candidates) {
    if (one.extra_bytes() <= spare) {
      spare -= one.extra_bytes();
    } else {
      chosen[one.key] = one.narrow.constant;
    }
  }
  return chosen;
}

/// Rounds the 4-bit matrices again, knowing their inputs on text that the model writes itself.
void guide_by_own_text(const Network& network, const std::vector<Matrix>& matrices, Replacements& chosen) {
  Multiplier multiply;
  auto moments = input_moments(network, written_by(with_weights(network, chosen)), multiply);
  for (const Matrix& matrix : matrices) {
    const Key key = key_of(*matrix.constant);
    const auto own = moments.extract(key);
    if (own && chosen.contains(key) && !is_delicate(matrix))
      chosen[key] = rounded_with_feedback(matrix.floats(), *own.mapped(), multiply).constant;
  }
}

}  // namespace

std::span<const std::string_view> enum_names(WeightPrecision /*precision*/) {
  static constexpr std::string_view names[] = {"fp16", "int8", "int4"};
  return names;
}

WeightPrecision parse_weight_format(const std::string& word) {
  const std::span<const std::string_view> names = enum_names(WeightPrecision());
  const auto found = std::ranges::find(names, lowercase(word));
  if (found == names.end()) fail(ErrorCode::InvalidArgument, "the weight format is fp16, int8 or int4, not '{}'", word);
  return static_cast<WeightPrecision>(found - names.begin());
}

WeightReport compress_weights(Network& network, const WeightOptions& options) {
  const Network source = network;
  const std::vector<Matrix> matrices = find_matrices(*source.graph);
  if (matrices.empty()) {
    fail(ErrorCode::InvalidArgument,
         "--weight-format finds no large matrix product or embedding in floats; --int8 also takes convolutions");
  }
  std::optional<SampleText> text;
  if (!options.sample_tokens.empty()) text.emplace(source, options.sample_tokens);
  const bool is_int4 = options.format == WeightPrecision::Int4;
  Replacements chosen = is_int4 && text ? guided_by_text(source, matrices, *text) : unguided(matrices, options.format);
  if (is_int4 && !text && takes_text(source)) guide_by_own_text(source, matrices, chosen);
  network = with_weights(source, chosen);
  network.provenance.options.emplace_back(weight_format_option, enum_name(options.format));
  WeightReport report;
  for (const auto& [key, weights] : chosen) {
    const WeightElement element = weights->format()->element;
    ++report.matrices[element == WeightElement::Int4 ? "int4" : element == WeightElement::Int8 ? "int8" : "fp16"];
    report.weights += element_count(*weights->type().shape);
    report.bytes += weights->storage().size();
  }
  if (text) report.quality = text->quality(network);
  return report;
}

}  // namespace plumb
