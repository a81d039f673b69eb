#include "tools/verify/diagnosis/input_causes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/session/step_label.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {
namespace {

/// A fit this close needs no further search.
constexpr double perfect_misfit = 1e-5;

/// value = (pixel - mean) / deviation, on pixels from 0 to 255.
struct Recipe {
  std::array<double, 3> mean;
  std::array<double, 3> deviation;

  bool operator==(const Recipe&) const = default;
};

constexpr Recipe uniform(double mean, double deviation) {
  return {{mean, mean, mean}, {deviation, deviation, deviation}};
}

constexpr Recipe raw_pixels = uniform(0, 1);
constexpr std::array<Recipe, 10> usual_recipes = {{raw_pixels,
                                                   uniform(0, 255),
                                                   uniform(127.5, 127.5),
                                                   uniform(127, 128),
                                                   uniform(127.5, 128),
                                                   uniform(128, 128),
                                                   {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}},
                                                   {{104, 117, 123}, {1, 1, 1}},
                                                   {{103.94, 116.78, 123.68}, {1, 1, 1}},
                                                   {{103.94, 116.78, 123.68}, {58.82, 58.82, 58.82}}}};

std::string to_text(const std::array<double, 3>& values) {
  if (values[0] == values[1] && values[1] == values[2]) return format("{:g}", values[0]);
  return format("[{:g}, {:g}, {:g}]", values[0], values[1], values[2]);
}

std::string to_text(const Recipe& recipe) {
  const std::string centred = recipe.mean == raw_pixels.mean ? "pixel" : format("(pixel - {})", to_text(recipe.mean));
  if (recipe == raw_pixels) return "raw pixels from 0 to 255";
  return recipe.deviation == raw_pixels.deviation ? centred : format("{} / {}", centred, to_text(recipe.deviation));
}

std::array<double, 3> per_channel(const std::vector<double>& given, double otherwise) {
  const double first = given.empty() ? otherwise : given[0];
  return given.size() == 3 ? std::array{given[0], given[1], given[2]} : std::array{first, first, first};
}

/// Tries mistakes on one input after another, and keeps the best.
class Search {
 public:
  Search(const std::vector<Tensor>& inputs, const Misfit& misfit) : inputs_(inputs), misfit_(misfit) {}

  void try_swap(const std::vector<TensorInfo>& declared, size_t a, size_t b) {
    if (inputs_[a].dtype() != inputs_[b].dtype() || inputs_[a].size() != inputs_[b].size()) return;
    std::vector<Tensor> swapped = inputs_;
    swapped[a] = inputs_[b].reshaped(inputs_[a].shape());
    swapped[b] = inputs_[a].reshaped(inputs_[b].shape());
    name_ = declared[a].name;
    consider(std::move(swapped), {"order", format("it was swapped with input '{}'", declared[b].name),
                                  "bind the inputs by name: the converter changed their order"});
  }

  void try_input(size_t position, const std::string& name, const ImageOptions& image) {
    position_ = position;
    name_ = name;
    values_ = to_doubles(input());
    if (values_.empty()) return;
    const int rank = input().rank();
    channel_axis_ = rank < 3 ? -1 : input().dim(rank - 3) == 3 ? rank - 3 : input().dim(-1) == 3 ? rank - 1 : -1;
    if (channel_axis_ >= 0) channel_stride_ = contiguous_strides(input().shape())[channel_axis_];
    try_layouts();
    if (channel_axis_ >= 0) try_recipes(raw_pixels, raw_pixels, true);
    if (!is_float(input().dtype())) return;
    if (rank >= 3) try_normalisations(image);
    try_clipping();
  }

  std::optional<InputMistake> best;

 private:
  const Tensor& input() const { return inputs_[position_]; }
  int64_t channel_of(int64_t i) const { return channel_axis_ < 0 ? 0 : i / channel_stride_ % 3; }

  double consider(std::vector<Tensor> inputs, Cause cause) {
    if (best && best->misfit < perfect_misfit) return HUGE_VAL;
    const double misfit = misfit_(inputs);
    // The plainer mistakes come first, and a later one must do clearly better.
    const bool refines = best && best->cause.kind == "saturation";
    if (std::isfinite(misfit) && (!best || misfit < best->misfit * (refines ? 1 : 0.9)))
      best = {name_, std::move(cause), std::move(inputs), misfit};
    return misfit;
  }

  double consider(const Tensor& value, Cause cause) {
    std::vector<Tensor> changed = inputs_;
    changed[position_] = convert(value, input().dtype()).reshaped(input().shape());
    return consider(std::move(changed), std::move(cause));
  }

  void try_layouts() {
    if (input().rank() != 4) return;
    consider(to_source_layout(input(), {"", {0, 2, 3, 1}}),
             {"layout", "it was fed as NHWC, and read as NCHW", "transpose it by [0,3,1,2] before feeding it"});
    consider(to_source_layout(input(), {"", {0, 3, 1, 2}}),
             {"layout", "it was fed as NCHW, and read as NHWC", "transpose it by [0,2,3,1] before feeding it"});
    const Shape& shape = input().shape();
    consider(to_source_layout(input().reshaped({shape[0], shape[2], shape[3], shape[1]}), {"", {0, 3, 1, 2}}),
             {"layout", "it was fed as NCHW, but the converted model takes NHWC",
              "transpose it by [0,2,3,1] before feeding it, or make the converter keep the source's layout"});
  }

  /// The pixels behind the input, if it was made by `proper`, fed by `used` instead.
  void try_recipes(const Recipe& proper, const Recipe& used, bool reversed) {
    Values fed(values_.size());
    for (int64_t i = 0; i < std::ssize(fed); ++i) {
      const int64_t channel = channel_of(i);
      const int64_t from = reversed ? 2 - channel : channel;
      const double pixel = values_[i + (from - channel) * channel_stride_] * proper.deviation[from] + proper.mean[from];
      fed[i] = (pixel - used.mean[channel]) / used.deviation[channel];
    }
    Cause cause = {"preprocessing", "it was fed with red and blue swapped (BGR for RGB, or the reverse)",
                   "swap the first and third channel; OpenCV reads images as BGR"};
    if (proper != used) {
      cause.message = format("it was fed without its normalisation: as {} instead of {}{}", to_text(used),
                             to_text(proper), reversed ? ", and with red and blue swapped (BGR)" : "");
      cause.fix = format("feed {}, or give the converter this mean and scale", to_text(proper));
    }
    consider(Tensor::from(input().shape(), fed), std::move(cause));
  }

  bool could_be_made_by(const Recipe& recipe) const {
    if (channel_axis_ < 0 && recipe != uniform(recipe.mean[0], recipe.deviation[0])) return false;
    double darkest = HUGE_VAL;
    double brightest = -HUGE_VAL;
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      const double pixel = values_[i] * recipe.deviation[channel_of(i)] + recipe.mean[channel_of(i)];
      darkest = std::min(darkest, pixel);
      brightest = std::max(brightest, pixel);
    }
    return darkest > -1.5 && brightest < 256.5 && brightest - darkest > 16;
  }

  void try_normalisations(const ImageOptions& image) {
    std::vector<Recipe> propers(usual_recipes.begin(), usual_recipes.end());
    if (image.normalizes()) propers = {{per_channel(image.mean, 0), per_channel(image.deviation, 1)}};
    std::erase_if(propers, [&](const Recipe& recipe) { return !could_be_made_by(recipe); });
    for (const bool reversed : {false, true}) {
      for (const Recipe& proper : propers) {
        std::vector<Recipe> tried;
        for (const Recipe& used :
             {raw_pixels, uniform(0, 255), Recipe{proper.mean, raw_pixels.deviation},
              Recipe{raw_pixels.mean, proper.deviation}, uniform(127.5, 127.5), usual_recipes[6], proper}) {
          const bool seen = std::find(tried.begin(), tried.end(), used) != tried.end();
          if (!seen && (reversed ? channel_axis_ >= 0 : used != proper)) try_recipes(proper, used, reversed);
          tried.push_back(used);
        }
      }
    }
  }

  /// With a `step`, the input is also rounded to its multiples.
  double try_bounds(double low, double high, double step = 0) {
    const auto [lowest, highest] = std::minmax_element(values_.begin(), values_.end());
    if (*lowest >= low - step && *highest <= high + step) return HUGE_VAL;
    Values fed = values_;
    for (double& value : fed) value = std::clamp(step > 0 ? std::nearbyint(value / step) * step : value, low, high);
    const std::string how = step > 0 ? format(", by an int8 scale of 1/{:.4g}", 1 / step) : "";
    return consider(
        Tensor::from(input().shape(), fed),
        {"saturation",
         format("this input was clipped to the range {:.4g} to {:.4g}{}, but its values run from {:.4g} to {:.4g}", low,
                high, how, *lowest, *highest),
         "calibrate on real inputs: a converter that skips calibration assumes a range such as -1 to 1"});
  }

  void try_clipping() {
    for (const double bound : {1, 6, 127, 255}) {
      try_bounds(-bound, bound);
      try_bounds(0, bound);
    }
    const double largest = gap_between(values_, values_).scale;
    constexpr double ratio = 0.7;
    constexpr int grid = 16;
    double bound = 0;
    double least = HUGE_VAL;
    for (int i = 1; i <= grid; ++i) {
      const double candidate = largest * std::pow(ratio, i);
      const double misfit = try_bounds(-candidate, candidate);
      if (misfit < least) bound = candidate;
      least = std::min(least, misfit);
    }
    if (bound > 0) bound = narrow_bound(bound * ratio, bound / ratio);
    for (const double step : {1.0 / 127, 1.0 / 128, bound / 127}) {
      if (step > 0) try_bounds(-128 * step, 127 * step, step);
      if (step > 0) try_bounds(-127 * step, 127 * step, step);
    }
  }

  /// A golden-section search for the symmetric bound that fits best.
  double narrow_bound(double low, double high) {
    constexpr double golden = 0.6180339887;
    constexpr int rounds = 24;
    double kept = low + golden * (high - low);
    double kept_misfit = try_bounds(-kept, kept);
    for (int round = 0; round < rounds; ++round) {
      double other = low + high - kept;
      double other_misfit = try_bounds(-other, other);
      if (other_misfit < kept_misfit) {
        std::swap(kept, other);
        std::swap(kept_misfit, other_misfit);
      }
      (other < kept ? low : high) = other;
    }
    return kept;
  }

  const std::vector<Tensor>& inputs_;
  const Misfit& misfit_;
  size_t position_ = 0;
  std::string name_;
  Values values_;
  int channel_axis_ = -1;
  int64_t channel_stride_ = 0;
};

}  // namespace

std::optional<InputMistake> likeliest_input_mistake(const std::vector<TensorInfo>& declared,
                                                    const std::vector<Tensor>& inputs, const ImageOptions& image,
                                                    const Misfit& misfit) {
  // Each try is a run of the model, and a model with dozens of inputs has its data in the first few.
  const size_t searched = std::min<size_t>(declared.size(), 8);
  Search search(inputs, misfit);
  for (size_t a = 0; a < searched; ++a) {
    for (size_t b = a + 1; b < searched; ++b) search.try_swap(declared, a, b);
  }
  for (size_t i = 0; i < searched; ++i) search.try_input(i, declared[i].name, image);
  return search.best;
}

}  // namespace plumb
