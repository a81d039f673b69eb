#include "tools/verify/diagnosis/layout_causes.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"
#include "tools/verify/diagnosis/layouts.h"

namespace plumb {
namespace {

/// Fewer values match some order by chance.
constexpr size_t fewest_values = 4;
constexpr int deepest_search = 8;

/// The values that a layout stores for some positions, and the true ones. It leaves out those past the data's end.
struct Pairs {
  Values read;
  Values truth;

  Pairs(const Layout* layout, const Values& got, const Values& wanted, const Ints& positions) {
    for (const int64_t position : positions) {
      const int64_t place = layout != nullptr ? layout->place_of(position) : position;
      if (place >= std::ssize(got)) continue;
      read.push_back(got[place]);
      truth.push_back(wanted[position]);
    }
  }
};

/// The few that a sample of the data follows better than it follows the plain one, best first.
std::vector<Layout> promising_layouts(const Values& got, const Expectation& wanted) {
  constexpr size_t most_layouts = 4;
  const Ints positions = sample_positions(std::ssize(wanted.values), 2048);
  const auto likeness = [&](const Layout* layout) {
    const Pairs pairs(layout, got, wanted.values, positions);
    const double correlation = fit_line(pairs.truth, pairs.read).correlation;
    // A whole buffer is better evidence than the front of one.
    return (std::isnan(correlation) ? 0.6 : correlation) - (pairs.read.size() < positions.size() ? 1e-6 : 0);
  };
  const double least = std::max(0.5, got.size() == wanted.values.size() ? likeness(nullptr) : 0);
  std::vector<std::pair<double, Layout>> ranked;
  for (Layout& layout : plausible_layouts(wanted.shape, std::ssize(got))) {
    if (const double score = likeness(&layout); score > least) ranked.emplace_back(-score, std::move(layout));
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Layout>::first);
  std::vector<Layout> layouts;
  for (size_t i = 0; i < std::min(most_layouts, ranked.size()); ++i) layouts.push_back(std::move(ranked[i].second));
  return layouts;
}

Fit through(const Layout& layout, const Values& got, const Expectation& wanted) {
  const int64_t size = std::ssize(wanted.values);
  const auto [read, truth] = Pairs(&layout, got, wanted.values, sample_positions(size, size));
  const bool is_front = std::ssize(read) < size;
  // Only a buffer that is too long proves a layout by itself.
  const bool is_proved = !is_front && std::ssize(got) > size;
  if (read.size() < fewest_values && !is_proved) return {};
  // The front of a buffer may be no more than a first row, which is in place under any layout.
  if (is_front && (std::equal(read.begin(), read.end(), got.begin()) || std::isnan(fit_line(truth, read).correlation)))
    return {};
  Fit fit = fit_values(
      read, {truth, is_front ? Shape{std::ssize(truth)} : wanted.shape, wanted.dtype, wanted.slack, wanted.noises});
  if (!fit.causes.empty() && read.size() < 4 * fewest_values && !is_proved) return {};
  if (is_front) fit.read = fit.restored = {};
  const std::string cut =
      is_front ? format("; the data ends after {} of its {} elements", got.size(), layout.size) : "";
  return fit.after({"layout", format("it is stored {}{}", layout.name, cut), layout.fix,
                    layout.is_padded ? "padding" : "axis_order"});
}

Fit in_other_layout(const Values& got, const Expectation& wanted) {
  Fit best;
  for (const Layout& layout : promising_layouts(got, wanted)) keep_better(best, through(layout, got, wanted));
  return best;
}

/// Carries the data back through the nodes that only moved it.
class Tracer {
 public:
  Tracer(const Truth& truth, const Expectation& result) : truth_(truth), result_(result) {}

  Fit behind(const Values& got, ValueId value, int depth) {
    const Node* node = truth_.graph().producer(value);
    if (node == nullptr || depth > deepest_search) return {};
    if (only_reshapes(node->op)) return at(got, node->inputs[0], depth);
    const Shape shape = truth_.tensor(value).shape();
    const bool fits = std::ssize(got) == element_count(shape);
    if (const auto* concat = node->op.as<Concat>(); concat != nullptr && fits)
      return in_pieces(got, *node, shape, normalize_axis(concat->axis, std::ssize(shape)), depth);
    const auto* transpose = node->op.as<Transpose>();
    if (transpose == nullptr) return {};
    // Either the Transpose did nothing, or it moved data that was already misread.
    Fit best = at(got, node->inputs[0], depth);
    if (!fits || transpose->permutation.empty()) return best;
    const Tensor before = to_source_layout(Tensor::from(shape, got), {"", inverse_permutation(transpose->permutation)});
    keep_better(best, at(to_doubles(before), node->inputs[0], depth));
    return best;
  }

 private:
  Expectation expectation_of(ValueId value) const {
    return Expectation::of(truth_.tensor(value), result_.slack, result_.noises);
  }

  Fit at(const Values& got, ValueId value, int depth) {
    const Expectation wanted = expectation_of(value);
    Fit best = in_other_layout(got, wanted);
    if (best.holds()) {
      Cause& cause = best.causes.front();
      cause.message = format("it is made from '{}' {}, which was read as plain although {}", truth_.name_of(value),
                             wanted.shape, cause.message);
      cause.fix = format("run the nodes that reshape '{}' on the CPU, or {}", truth_.name_of(value), cause.fix);
    }
    keep_better(best, behind(got, value, depth + 1));
    return best;
  }

  Fit in_pieces(const Values& got, const Node& concat, const Shape& shape, int axis, int depth) {
    const int64_t inner = contiguous_strides(shape)[axis];
    const int64_t row = shape[axis] * inner;
    Fit whole;
    Rest rest = Rest::Nothing;
    double squares = 0;
    int64_t start = 0;
    for (const ValueId input : concat.inputs) {
      const int64_t length = truth_.tensor(input).dim(axis) * inner;
      Values piece;
      for (int64_t begin = start; length > 0 && begin < std::ssize(got); begin += row)
        piece.insert(piece.end(), got.begin() + begin, got.begin() + begin + length);
      start += length;
      Fit fit = fit_values(piece, expectation_of(input));
      keep_better(fit, at(piece, input, depth));
      rest = std::max(rest, fit.rest);
      squares += fit.misfit * fit.misfit * static_cast<double>(length);
      if (whole.causes.empty() && !fit.causes.empty() && fit.causes.front().kind == "layout") whole = std::move(fit);
    }
    if (whole.causes.empty()) return {};
    whole.rest = rest;
    whole.misfit = std::sqrt(squares / static_cast<double>(row));
    return whole;
  }

  const Truth& truth_;
  const Expectation& result_;
};

}  // namespace

Fit fit_any_layout(const Values& got, const Expectation& wanted) {
  Fit best = fit_values(got, wanted);
  if (best.rest != Rest::Nothing) keep_better(best, in_other_layout(got, wanted));
  return best;
}

Fit fit_earlier_layout(const Values& got, const Expectation& wanted, const Truth& truth, ValueId value) {
  Fit fit = Tracer(truth, wanted).behind(got, value, 0);
  // They are in the order of the earlier tensor.
  fit.read = fit.restored = {};
  return fit;
}

}  // namespace plumb
