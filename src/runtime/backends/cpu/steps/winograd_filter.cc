#include "runtime/backends/cpu/steps/winograd_filter.h"

#include <algorithm>
#include <cmath>

#include "runtime/backends/cpu/steps/winograd_parts.h"
#include "runtime/ops/exactness.h"

namespace plumb::cpu {
namespace {

/// An input with a smaller gain is as good as dead, and its weights may have been rounded to zero.
constexpr float least_live_gain = 1.0F / 64;

/// Of an output's weights, which lie `panel_columns` apart.
bool are_short_fractions(const float* weights, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (!is_short_fraction(weights[i * panel_columns])) return false;
  }
  return true;
}

/// Reads a filter a panel at a time.
class FilterSurvey {
 public:
  FilterSurvey(const Kernels& kernels, const ImageNode& conv)
      : kernels_(kernels),
        conv_(conv),
        gains_(conv.inputs),
        least_shares_(conv.inputs, 1),
        sums_(conv.group_inputs() * panel_columns),
        highs_(conv.taps() * panel_columns),
        lows_(highs_.size()) {}

  /// False if an output of this panel does not suit.
  bool add(const float* panel, int64_t first_output) {
    const int64_t inputs = conv_.group_inputs();
    const int64_t tap_size = inputs * panel_columns;
    for (int64_t tap = 0; tap < conv_.taps(); ++tap) {
      const ConstRows weights{panel + tap * tap_size, panel_columns};
      kernels_.reduce_columns(Reduction::Max, weights, {inputs, panel_columns}, 1, &highs_[tap * panel_columns]);
      kernels_.reduce_columns(Reduction::Min, weights, {inputs, panel_columns}, 1, &lows_[tap * panel_columns]);
    }
    kernels_.reduce_columns(Reduction::SumAbs, {panel, tap_size}, {conv_.taps(), tap_size}, 1, sums_.data());
    for (int64_t lane = 0; lane < std::min<int64_t>(panel_columns, conv_.outputs - first_output); ++lane) {
      if (!add_output(panel, lane, (first_output + lane) / conv_.group_outputs() * inputs)) return false;
    }
    return true;
  }

  /// The gains, or none if some output ignores an input that others heed: that input could hide the others' range.
  Tensor finish() {
    for (int64_t first = 0; first < conv_.inputs; first += conv_.group_inputs()) {
      const float top = *std::max_element(&gains_[first], &gains_[first] + conv_.group_inputs());
      for (int64_t i = first; i < first + conv_.group_inputs() && top > 0; ++i) {
        gains_[i] /= top;
        if (least_shares_[i] == 0 && gains_[i] >= least_live_gain) return unsuited();
      }
    }
    return Tensor::from<float>({conv_.inputs}, gains_);
  }

  static Tensor unsuited() { return Tensor::zeros(DType::Float32, {0}); }

 private:
  bool add_output(const float* panel, int64_t lane, int64_t first_input) {
    float high = 0;
    float low = 0;
    bool has_masked_tap = false;
    for (size_t i = lane; i < highs_.size(); i += panel_columns) {
      if (!std::isfinite(highs_[i] - lows_[i])) return false;
      has_masked_tap = has_masked_tap || (highs_[i] == 0 && lows_[i] == 0);
      high = std::max(high, highs_[i]);
      low = std::min(low, lows_[i]);
    }
    const float largest = std::max(high, -low);
    // A dead output is exactly its bias by any algorithm.
    if (largest == 0) return true;
    const int64_t inputs = conv_.group_inputs();
    if (has_masked_tap || high == 0 || low == 0 || are_short_fractions(panel + lane, conv_.taps() * inputs))
      return false;
    // Outputs count alike, whatever scale a folded normalisation has given each.
    for (int64_t i = 0; i < inputs; ++i) {
      const float share = sums_[i * panel_columns + lane] / largest;
      gains_[first_input + i] += share;
      least_shares_[first_input + i] = std::min(least_shares_[first_input + i], share);
    }
    return true;
  }

  const Kernels& kernels_;
  const ImageNode& conv_;
  std::vector<float> gains_;
  std::vector<float> least_shares_;
  std::vector<float> sums_;   ///< [input][lane], of the magnitudes of the taps.
  std::vector<float> highs_;  ///< [tap][lane], as are the lows.
  std::vector<float> lows_;
};

/// Empty if the filter does not suit.
const Tensor& surveyed_gains(const Lowering& plan, const ImageNode& conv) {
  return plan.graph().constant(conv.node->inputs[1])->derived("channel gains " + std::to_string(conv.groups), [&] {
    const Tensor panels = panels_of_filter(plan, conv);
    FilterSurvey survey(plan.kernels(), conv);
    for (int64_t panel = 0; panel < panels.dim(0); ++panel) {
      if (!survey.add(&panels.values<float>()[panel * panels.dim(1) * panel_columns], panel * panel_columns))
        return FilterSurvey::unsuited();
    }
    return survey.finish();
  });
}

}  // namespace

bool filter_suits_winograd(const Lowering& plan, const ImageNode& conv) {
  return plan.graph().constant(conv.node->inputs[1]) != nullptr && surveyed_gains(plan, conv).size() > 0;
}

Ref channel_gains(Lowering& plan, const ImageNode& conv) { return plan.hold(surveyed_gains(plan, conv)).start; }

}  // namespace plumb::cpu
