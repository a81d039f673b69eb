#include "tools/verify/diagnosis/input_causes.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/session/step_label.h"
#include "tools/verify/diagnosis/fit.h"
#include "tools/verify/diagnosis/picture_mistakes.h"

namespace plumb {
namespace {

using Stage = Mistake::Stage;

/// A fit this close needs no further search.
constexpr double perfect_misfit = 1e-5;
/// A mistake that recovers less is no start for a finer search.
constexpr double promising_gain_db = 1;

template <class Change>
auto on_values(Change change) {
  return [=](const Tensor& input) {
    Tensor result = input.clone();
    for (double& value : result.values<double>()) value = change(value);
    return result;
  };
}

auto rounding_to(double low, double high, double step) {
  return on_values(
      [=](double value) { return std::clamp(step > 0 ? std::nearbyint(value / step) * step : value, low, high); });
}

std::ranges::minmax_result<double> extremes_of(const Tensor& tensor) { return std::ranges::minmax(to_doubles(tensor)); }

/// With a `step`, the input is also rounded to its multiples.
Mistake clipping(const Tensor& input, size_t position, double low, double high, double step = 0) {
  const auto [lowest, highest] = extremes_of(input);
  const std::string how = step > 0 ? format(", by an int8 scale of 1/{:.4g}", 1 / step) : "";
  return {Stage::Range,
          position,
          {"saturation",
           format("this input was clipped to the range {:.4g} to {:.4g}{}, but its values run from {:.4g} to {:.4g}",
                  low, high, how, lowest, highest),
           "calibrate on real inputs: a converter that skips calibration assumes a range such as -1 to 1", "clipping"},
          rounding_to(low, high, step)};
}

std::vector<Mistake> layout_mistakes(const Shape& shape) {
  if (shape.size() != 4) return {};
  const auto mistake = [](const Shape& read_as, const Ints& order, const char* message, const char* fix) {
    return Mistake{Stage::Layout, 0, {"layout", message, fix, "axis_order"}, [=](const Tensor& input) {
                     return to_source_layout(input.reshaped(read_as), {"", order});
                   }};
  };
  return {mistake(shape, {0, 2, 3, 1}, "it was fed as NHWC, and read as NCHW",
                  "transpose it by [0,3,1,2] before feeding it"),
          mistake(shape, {0, 3, 1, 2}, "it was fed as NCHW, and read as NHWC",
                  "transpose it by [0,2,3,1] before feeding it"),
          mistake(permute(shape, {0, 2, 3, 1}), {0, 3, 1, 2}, "it was fed as NCHW, but the converted model takes NHWC",
                  "transpose it by [0,2,3,1] before feeding it, or make the converter keep the source's layout")};
}

Mistake blank(const std::string& held, std::function<Tensor(const Tensor&)> apply) {
  return {Stage::Binding,
          0,
          {"missing", format("it never arrived: the data is what the model gives for {}", held),
           "check that the input is bound by its name, and that its buffer is copied and flushed before the run",
           "never_arrived"},
          std::move(apply)};
}

std::vector<Mistake> mistakes_of(const std::string& name, const Tensor& input, const Feeding& feeding) {
  std::vector<Mistake> mistakes = {blank("zeros", on_values([](double) { return 0; }))};
  const auto add = [&](const std::vector<Mistake>& more) { mistakes.insert(mistakes.end(), more.begin(), more.end()); };
  const double lowest = extremes_of(input).min;
  if (lowest < 0)
    add({blank("its lowest value, as a quantised buffer of zeros holds", on_values([=](double) { return lowest; }))});
  add(layout_mistakes(input.shape()));
  if (feeding.camera.contains(name)) add(frame_mistakes(feeding.camera.at(name).pixels));
  const std::optional<PictureAxes> axes = PictureAxes::of(input.shape());
  if (!axes) return mistakes;
  const std::vector<Recipe> recipes = possible_recipes(input, *axes, feeding.image);
  add(colour_mistakes(input, *axes, recipes));
  if (recipes.empty()) return mistakes;
  add(geometry_mistakes(input, *axes, recipes[0],
                        feeding.pictures.contains(name) ? feeding.pictures.at(name) : Tensor()));
  return mistakes;
}

/// As `like` holds its values.
Tensor stored_like(Tensor values, const Tensor& like) {
  if (size_of(like.dtype()) == 1) {
    const double lowest = like.dtype() == DType::Int8 ? -128 : 0;
    values = rounding_to(lowest, lowest + 255, 1)(values);
  }
  return convert(values, like.dtype()).reshaped(like.shape());
}

class Search {
 public:
  Search(const std::vector<Tensor>& inputs, const Misfit& misfit)
      : inputs_(inputs), misfit_(misfit), best_{{}, inputs, misfit(inputs)}, right_misfit_(best_.misfit) {}

  void try_swap(const std::vector<TensorInfo>& declared, size_t a, size_t b) {
    if (inputs_[a].dtype() != inputs_[b].dtype() || inputs_[a].size() != inputs_[b].size() || is_done()) return;
    Feed feed = {{{Stage::Binding,
                   a,
                   {"order", format("it was swapped with input '{}'", declared[b].name),
                    "bind the inputs by name: the converter changed their order", "swap"}}},
                 inputs_};
    feed.inputs[a] = inputs_[b].reshaped(inputs_[a].shape());
    feed.inputs[b] = inputs_[a].reshaped(inputs_[b].shape());
    feed.misfit = misfit_(feed.inputs);
    keep(std::move(feed));
  }

  void try_alone(Mistake mistake) {
    const double misfit = consider({mistake});
    singles_.emplace_back(misfit, std::move(mistake));
  }

  void try_clipping(size_t position) {
    const Tensor& input = inputs_[position];
    const auto [lowest, highest] = extremes_of(input);
    const auto is_cut = [&, low = lowest, high = highest](double from, double to) { return low < from || high > to; };
    for (const double bound : {1, 6, 127, 255}) {
      for (const double low : {-bound, 0.0}) {
        if (is_cut(low, bound)) try_alone(clipping(input, position, low, bound));
      }
    }
    const double bound = fitted_bound(position, std::max(-lowest, highest));
    for (const double step : {1.0 / 127, 1.0 / 128, bound / 127}) {
      for (const double low : {-128 * step, -127 * step}) {
        if (step > 0 && is_cut(low - step, 128 * step)) consider({clipping(input, position, low, 127 * step, step)});
      }
    }
  }

  /// Adds a second mistake to each of the most promising.
  Feed conclude(double second_gain_db) {
    constexpr size_t most_firsts = 3;
    Feed alone = best_;
    std::ranges::stable_sort(singles_, {}, &std::pair<double, Mistake>::first);
    std::vector<std::string> firsts;
    for (const auto& [misfit, first] : singles_) {
      if (firsts.size() == most_firsts || !(gain_db(misfit, right_misfit_) > promising_gain_db / 2)) break;
      if (std::ranges::find(firsts, first.cause.name) != firsts.end()) continue;
      firsts.push_back(first.cause.name);
      for (const auto& [unused, second] : singles_) {
        const bool combine = first.stage != second.stage && std::min(first.stage, second.stage) != Stage::Binding;
        if (first.input != second.input || combine)
          consider(first.stage < second.stage ? std::vector{first, second} : std::vector{second, first});
      }
    }
    return gain_db(best_.misfit, alone.misfit) >= second_gain_db ? best_ : alone;
  }

 private:
  bool is_done() const { return best_.misfit < perfect_misfit; }

  void keep(Feed feed) {
    // The plainer mistakes come first, and a later one must do clearly better.
    const auto clips = [](const Feed& one) {
      return !one.mistakes.empty() && one.mistakes.back().stage == Stage::Range;
    };
    // A bound has a figure to fit, and a tiny one passes for an input that never arrived.
    const bool is_blank = !best_.mistakes.empty() && best_.mistakes[0].stage == Stage::Binding;
    if (feed.misfit < best_.misfit * (clips(best_) ? 1 : clips(feed) && is_blank ? 0.5 : 0.95)) best_ = std::move(feed);
  }

  double consider(const std::vector<Mistake>& mistakes) {
    if (is_done()) return HUGE_VAL;
    Feed feed = {mistakes, inputs_};
    for (const Mistake& mistake : mistakes) {
      Tensor& input = feed.inputs[mistake.input];
      input = stored_like(mistake.apply(convert(input, DType::Float64)), input);
    }
    const double misfit = feed.misfit = misfit_(feed.inputs);
    keep(feed);
    const auto rescales = std::ranges::find(mistakes, Stage::Normalisation, &Mistake::stage);
    if (rescales == mistakes.end()) return misfit;
    // An int8 device rounds and clips the input to the range that it should have had.
    Tensor& input = feed.inputs[rescales->input];
    const auto [low, high] = extremes_of(inputs_[rescales->input]);
    input = stored_like(
        rounding_to(std::min(low, 0.0), high, (high - std::min(low, 0.0)) / 255)(convert(input, DType::Float64)),
        input);
    feed.misfit = misfit_(feed.inputs);
    keep(feed);
    return std::min(misfit, feed.misfit);
  }

  /// The symmetric bound that fits best, from a coarse scan and a golden-section search. 0 if none helps.
  double fitted_bound(size_t position, double largest) {
    const auto misfit_at = [&](double bound) {
      return consider({clipping(inputs_[position], position, -bound, bound)});
    };
    constexpr double ratio = 0.7;
    double kept = 0;
    double least = right_misfit_;
    for (int i = 1; i <= 16; ++i) {
      const double misfit = misfit_at(largest * std::pow(ratio, i));
      if (misfit < least) kept = largest * std::pow(ratio, i);
      least = std::min(least, misfit);
    }
    if (!(gain_db(least, right_misfit_) > promising_gain_db) || least > 8 * best_.misfit) return 0;
    constexpr double golden = 0.6180339887;
    double low = kept * ratio;
    double high = kept / ratio;
    kept = low + golden * (high - low);
    least = misfit_at(kept);
    for (int round = 0; round < 24; ++round) {
      double other = low + high - kept;
      double misfit = misfit_at(other);
      if (misfit < least) {
        std::swap(kept, other);
        std::swap(least, misfit);
      }
      (other < kept ? low : high) = other;
    }
    return kept;
  }

  const std::vector<Tensor>& inputs_;
  const Misfit& misfit_;
  Feed best_;
  double right_misfit_;
  std::vector<std::pair<double, Mistake>> singles_;
};

}  // namespace

Feed likeliest_feed(const std::vector<TensorInfo>& declared, const std::vector<Tensor>& inputs, const Feeding& feeding,
                    const Misfit& misfit, double second_gain_db) {
  // Each try is a run of the model, and a model with dozens of inputs has its data in the first few.
  const size_t searched = std::min<size_t>(declared.size(), 8);
  Search search(inputs, misfit);
  for (size_t a = 0; a < searched; ++a) {
    for (size_t b = a + 1; b < searched; ++b) search.try_swap(declared, a, b);
  }
  for (size_t i = 0; i < searched; ++i) {
    if (inputs[i].size() == 0) continue;
    for (Mistake& mistake : mistakes_of(declared[i].name, inputs[i], feeding)) {
      mistake.input = i;
      search.try_alone(std::move(mistake));
    }
    if (is_float(inputs[i].dtype())) search.try_clipping(i);
  }
  return search.conclude(second_gain_db);
}

}  // namespace plumb
