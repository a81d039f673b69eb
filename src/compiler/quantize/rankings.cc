#include "compiler/quantize/rankings.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/quantize/layer.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::quantize {
namespace {

bool picks(const Op& op) {
  return op.as<ArgReduce>() != nullptr || op.as<TopK>() != nullptr || op.as<NonMaxSuppression>() != nullptr;
}

}  // namespace

std::optional<Ranking> ranking_behind(const Graph& graph, ValueId output) {
  const Node* node = graph.producer(output);
  while (node != nullptr && (only_reshapes(node->op) || node->op.as<Cast>() != nullptr))
    node = graph.producer(output = node->inputs[0]);
  if (node == nullptr || !is_float(graph.type(node->inputs.empty() ? output : node->inputs[0]).dtype))
    return std::nullopt;
  if (const auto* search = node->op.as<ArgReduce>()) return {{node->inputs[0], search->axis}};
  const auto* top = node->op.as<TopK>();
  return top != nullptr && output == node->outputs[1] ? std::optional(Ranking{node->inputs[0], top->axis})
                                                      : std::nullopt;
}

ValueIds values_to_judge(const Graph& graph, ValueId output) {
  std::vector<bool> is_picked(graph.value_count());
  for (const Node& node : graph.nodes()) {
    const bool follows = picks(node.op) || std::ranges::any_of(node.inputs, [&](ValueId input) {
                           return input != no_value && is_picked[input];
                         });
    for (const ValueId result : node.outputs) is_picked[result] = follows;
  }
  if (!is_picked[output]) return {output};
  ValueIds found;
  std::set<ValueId> seen;
  for (ValueIds pending = {output}; !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == no_value || graph.producer(value) == nullptr || !seen.insert(value).second) continue;
    const Node& node = *graph.producer(value);
    // A layer after the pick has noise of its own, which only the output shows.
    if (is_picked[value] && is_layer(node.op)) return {output};
    if (is_picked[value]) pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    if (!is_picked[value] && is_float(graph.type(value).dtype)) found.push_back(value);
  }
  return found.empty() ? ValueIds{output} : found;
}

void TieMeter::add(const Tensor& got, const Tensor& want, const Tensor& scores, const Ranking& ranking) {
  if (scores.size() == 0 || got.size() != want.size()) return;
  const int axis = normalize_axis(ranking.axis, scores.rank());
  const int64_t length = scores.dim(axis);
  const int64_t inner = contiguous_strides(scores.shape())[axis];
  const int64_t kept = want.size() / (scores.size() / length);
  const std::vector<double> values = to_doubles(scores);
  const Ints picked = to_ints(got);
  const Ints right = to_ints(want);
  for (int64_t line = 0; line < scores.size() / length && kept > 0; ++line) {
    const auto score = [&](int64_t index) {
      return values[(line / inner * length + std::clamp<int64_t>(index, 0, length - 1)) * inner + line % inner];
    };
    const auto place = [&](int64_t rank) { return (line / inner * kept + rank) * inner + line % inner; };
    double lead = 0;
    for (int64_t i = 0; i < length; ++i) {
      if (std::abs(score(i)) < 9000) lead += (score(right[place(0)]) - score(i)) / static_cast<double>(length);
    }
    squared_leads_ += lead * lead * static_cast<double>(kept);
    count_ += kept;
    for (int64_t rank = 0; rank < kept; ++rank) {
      const int64_t at = place(rank);
      if (picked[at] != right[at])
        shortfalls_.push_back(static_cast<float>(std::abs(score(picked[at]) - score(right[at]))));
    }
  }
}

double TieMeter::agreement(double floor_db) const {
  if (count_ == 0) return 1;
  const double near =
      3 * std::sqrt(squared_leads_ / static_cast<double>(count_)) * std::pow(10, -std::max(floor_db, 20.0) / 20);
  const auto misses = std::ranges::count_if(shortfalls_, [&](float shortfall) { return !(shortfall <= near); });
  return 1 - static_cast<double>(misses) / static_cast<double>(count_);
}

std::optional<Ints> top_classes(const Tensor& scores) {
  if (!is_float(scores.dtype()) || scores.rank() == 0 || scores.size() == 0) return std::nullopt;
  const int64_t length = scores.rank() == 1 ? scores.size() : scores.size() / scores.dim(0);
  if (length < 2 || std::ranges::max(std::span(scores.shape()).subspan(scores.rank() > 1 ? 1 : 0)) != length)
    return std::nullopt;
  const std::vector<double> values = to_doubles(scores);
  Ints classes;
  for (auto row = values.begin(); row != values.end(); row += length)
    classes.push_back(std::max_element(row, row + length) - row);
  return classes;
}

}  // namespace plumb::quantize
