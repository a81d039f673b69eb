#include "tools/verify/diagnosis/layout_causes.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"
#include "tools/verify/diagnosis/layouts.h"

namespace plumb {
namespace {

/// Fewer values match some layout by chance.
constexpr size_t fewest_values = 4;
constexpr int deepest_search = 8;

/// Pairs up to `most` of the true values with those that `layout` stores for them.
std::pair<Values, Values> read_through(const Layout& layout, const Values& got, const Values& wanted, int64_t most) {
  constexpr int64_t prime = 1'000'003;
  const int64_t size = std::ssize(wanted);
  std::pair<Values, Values> pairs;
  for (int64_t i = 0; i < std::min(most, size); ++i) {
    const int64_t position = most < size ? i * prime % size : i;
    const int64_t place = layout.place_of(position);
    if (place >= std::ssize(got)) continue;
    pairs.first.push_back(got[place]);
    pairs.second.push_back(wanted[position]);
  }
  return pairs;
}

bool is_promising(const Layout& layout, const Values& got, const Values& wanted) {
  const auto [some, truth] = read_through(layout, got, wanted, 512);
  return !(fit_line(truth, some).correlation < 0.5);
}

Explanation try_layout(const Layout& layout, const Values& got, const Expectation& wanted) {
  auto [read, truth] = read_through(layout, got, wanted.values, std::ssize(wanted.values));
  const bool is_front = read.size() < wanted.values.size();
  if (read.size() < fewest_values && (is_front || got.size() == read.size())) return std::nullopt;
  // The front of a buffer may be no more than a first row, which is in place under any layout.
  const Values plain(got.begin(), got.begin() + std::ssize(read));
  const double former_rms = gap_between(plain, truth).rms;
  if (is_front && (read == plain || std::isnan(fit_line(truth, read).correlation))) return std::nullopt;
  const Expectation part = {truth, is_front ? Shape{std::ssize(truth)} : wanted.shape, wanted.dtype, wanted.slack};
  Explanation causes = explain_values(read, part);
  if (!causes && reproduces(read, truth, former_rms)) causes.emplace();
  if (!causes || (!causes->empty() && read.size() < 4 * fewest_values)) return std::nullopt;
  const std::string cut =
      is_front ? format("; the data ends after {} of its {} elements", got.size(), layout.size) : "";
  causes->insert(causes->begin(), {"layout", format("it is stored {}{}", layout.name, cut), layout.fix});
  return causes;
}

/// Carries the data back through the nodes that only moved it.
class Tracer {
 public:
  Tracer(const Truth& truth, double slack) : truth_(truth), slack_(slack) {}

  Explanation behind(const Values& got, ValueId value, int depth) {
    const Node* node = truth_.graph().producer(value);
    if (node == nullptr || depth > deepest_search) return std::nullopt;
    if (only_reshapes(node->op)) return at(got, node->inputs[0], depth);
    const Shape shape = truth_.tensor(value).shape();
    const bool fits = std::ssize(got) == element_count(shape);
    if (const auto* concat = node->op.as<Concat>(); concat != nullptr && fits)
      return in_pieces(got, *node, shape, normalize_axis(concat->axis, std::ssize(shape)), depth);
    const auto* transpose = node->op.as<Transpose>();
    if (transpose == nullptr) return std::nullopt;
    // Data in the right order would show the model's own Transpose as a fault.
    if (fits && is_in_order(got, value)) return std::nullopt;
    // Either the Transpose did nothing, or it moved data that was already misread.
    Explanation skipped = at(got, node->inputs[0], depth);
    if (skipped || !fits || transpose->permutation.empty()) return skipped;
    const Tensor before = to_source_layout(Tensor::from(shape, got), {"", inverse_permutation(transpose->permutation)});
    return at(to_doubles(before), node->inputs[0], depth);
  }

 private:
  bool is_in_order(const Values& got, ValueId value) const {
    const Expectation wanted = Expectation::of(truth_.tensor(value), slack_);
    return reproduces(got, wanted.values, HUGE_VAL) || explain_values(got, wanted).has_value();
  }

  Explanation at(const Values& got, ValueId value, int depth) {
    const Tensor wanted = truth_.tensor(value);
    Explanation causes = explain_layout(got, Expectation::of(wanted, slack_));
    if (!causes) return behind(got, value, depth + 1);
    Cause& cause = causes->front();
    cause.message = format("it is made from '{}' {}, which was read as plain although {}", truth_.name_of(value),
                           wanted.shape(), cause.message);
    cause.fix = format("run the nodes that reshape '{}' on the CPU, or {}", truth_.name_of(value), cause.fix);
    return causes;
  }

  Explanation in_pieces(const Values& got, const Node& concat, const Shape& shape, int axis, int depth) {
    const int64_t inner = contiguous_strides(shape)[axis];
    const int64_t row = shape[axis] * inner;
    Explanation first;
    int64_t start = 0;
    for (const ValueId input : concat.inputs) {
      const Tensor wanted = truth_.tensor(input);
      const int64_t length = wanted.dim(axis) * inner;
      Values piece;
      for (int64_t begin = start; length > 0 && begin < std::ssize(got); begin += row)
        piece.insert(piece.end(), got.begin() + begin, got.begin() + begin + length);
      start += length;
      if (reproduces(piece, to_doubles(wanted), HUGE_VAL)) continue;
      const Explanation causes = at(piece, input, depth);
      if (!causes) return std::nullopt;
      if (!first) first = causes;
    }
    return first;
  }

  const Truth& truth_;
  double slack_;
};

}  // namespace

Explanation explain_layout(const Values& got, const Expectation& wanted) {
  for (const Layout& layout : plausible_layouts(wanted.shape, std::ssize(got))) {
    if (!is_promising(layout, got, wanted.values)) continue;
    if (Explanation causes = try_layout(layout, got, wanted)) return causes;
  }
  return std::nullopt;
}

Explanation explain_earlier_layout(const Values& got, const Truth& truth, ValueId value, double slack) {
  return Tracer(truth, slack).behind(got, value, 0);
}

}  // namespace plumb
