#include "compiler/pipeline/input_conditions.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "compiler/files/text.h"
#include "compiler/importers/conditions.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

using Place = std::pair<uint32_t, uint32_t>;  // An input and an axis.
using Sizes = std::map<Place, int64_t>;

/// A condition that reads a size which is not among `sizes` counts as met.
bool all_hold(const Signature& signature, const Sizes& sizes) {
  return std::ranges::all_of(signature.conditions, [&](const Condition& condition) {
    SizeFormula formula = *condition.formula;
    for (SizeTerm& term : formula.terms) {
      if (!term.reads_input()) continue;
      const auto found = sizes.find({term.input, term.axis});
      if (found == sizes.end()) return true;
      term.number = static_cast<double>(found->second);
    }
    return formula.evaluate() != 0;
  });
}

/// For each size that a condition reads.
Sizes trial_sizes(const Signature& signature) {
  constexpr int64_t largest_tried = 4096;
  Sizes chosen;
  Sizes examples;
  for (const Condition& condition : signature.conditions) {
    for (const SizeTerm& term : condition.formula->terms) {
      if (!term.reads_input()) continue;
      const bool is_extent = term.operation == SizeOperation::Extent;
      const int64_t fixed = is_extent ? signature.inputs[term.input].shape.value()[term.axis].size : unknown_dim;
      const auto example = static_cast<int64_t>(std::fmin(std::fmax(term.number, is_extent ? 0 : -0x1p40), 0x1p40));
      (fixed < 0 ? examples : chosen)[{term.input, term.axis}] = fixed < 0 ? example : fixed;
    }
  }
  Sizes ones = chosen;
  for (const auto& free : examples) ones[free.first] = 1;
  if (all_hold(signature, ones)) return ones;
  for (const auto& [place, example] : examples) {
    chosen[place] = example;
    for (int64_t next = 1; next <= largest_tried && !all_hold(signature, chosen); ++next) chosen[place] = next;
    // The model will say which condition is broken.
    if (!all_hold(signature, chosen)) return ones;
  }
  return chosen;
}

}  // namespace

void settle_conditions(Signature& signature, const InputShapes& shapes) {
  for (const Condition& condition : std::exchange(signature.conditions, {})) {
    SizeFormula formula = *condition.formula;
    std::set<std::string> given;
    for (SizeTerm& term : formula.terms) {
      if (term.operation != SizeOperation::Extent) continue;
      const auto shape = shapes.find(signature.inputs[term.input].name);
      if (shape == shapes.end()) continue;
      given.insert(format("input '{}' is given the shape {}", shape->first, shape->second));
      term = {SizeOperation::Number, static_cast<double>(shape->second.at(term.axis))};
    }
    if (!given.empty() && std::ranges::none_of(formula.terms, &SizeTerm::reads_input) && formula.evaluate() == 0) {
      fail(ErrorCode::InvalidArgument, "{}, but the model was exported for {}; export it again for these sizes",
           join({given.begin(), given.end()}, " and "), condition.text);
    }
    add_condition(signature, std::move(formula));
  }
}

void move_condition_axes(Signature& signature, size_t input, const Ints& sources) {
  for (const Condition& condition : std::exchange(signature.conditions, {})) {
    SizeFormula formula = *condition.formula;
    for (SizeTerm& term : formula.terms) {
      if (!term.reads_input() || term.input != input) continue;
      const auto moved = std::ranges::find(sources, term.axis);
      if (moved == sources.end()) {
        fail(ErrorCode::InvalidArgument, "the condition {} would be left unchecked; fix input '{}' with --shape",
             condition.text, signature.inputs[input].name);
      }
      term.axis = static_cast<uint32_t>(moved - sources.begin());
    }
    add_condition(signature, std::move(formula));
  }
}

std::vector<TrialInput> trial_inputs(const Signature& signature) {
  std::vector<TrialInput> inputs(signature.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<std::vector<Dimension>>& declared = signature.inputs[i].shape;
    if (!declared) continue;
    Shape& shape = inputs[i].shape.emplace();
    for (const Dimension& dimension : *declared) shape.push_back(dimension.size < 0 ? 1 : dimension.size);
  }
  for (const auto& [place, size] : trial_sizes(signature)) {
    TrialInput& input = inputs[place.first];
    if (input.shape.value().empty()) {
      input.value = size;
    } else {
      input.shape.value()[place.second] = size;
    }
  }
  return inputs;
}

}  // namespace plumb
