#include "tools/verify/diagnosis/picture.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/core/shape.h"

namespace plumb {
namespace {

constexpr Recipe usual_recipes[] = {raw_pixels,
                                    Recipe::uniform(0, 255),
                                    Recipe::uniform(127.5, 127.5),
                                    Recipe::uniform(127, 128),
                                    Recipe::uniform(127.5, 128),
                                    Recipe::uniform(128, 128),
                                    imagenet_recipe,
                                    {{104, 117, 123}, {1, 1, 1}},
                                    {{103.94, 116.78, 123.68}, {1, 1, 1}},
                                    {{103.94, 116.78, 123.68}, {58.82, 58.82, 58.82}}};

std::string list_text(const std::array<double, 3>& values) {
  if (values[0] == values[1] && values[1] == values[2]) return format("{:g}", values[0]);
  return format("[{:g}, {:g}, {:g}]", values[0], values[1], values[2]);
}

std::array<double, 3> per_channel(const std::vector<double>& given, double otherwise) {
  const double first = given.empty() ? otherwise : given[0];
  return given.size() == 3 ? std::array{given[0], given[1], given[2]} : std::array{first, first, first};
}

}  // namespace

std::string to_text(const Recipe& recipe) {
  const std::string centred = recipe.mean == raw_pixels.mean ? "pixel" : format("(pixel - {})", list_text(recipe.mean));
  if (recipe == raw_pixels) return "raw pixels from 0 to 255";
  return recipe.deviation == raw_pixels.deviation ? centred : format("{} / {}", centred, list_text(recipe.deviation));
}

std::optional<PictureAxes> PictureAxes::of(const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  if (rank < 3 || element_count(shape) == 0) return std::nullopt;
  for (const int64_t channels : {3, 1}) {
    if (shape[rank - 3] == channels) return {{rank - 3, rank - 2, channels, shape[rank - 2] * shape[rank - 1]}};
    if (shape[rank - 1] == channels) return {{rank - 1, rank - 3, channels, 1}};
  }
  return std::nullopt;
}

std::vector<Recipe> possible_recipes(const Tensor& input, const PictureAxes& axes, const ImageOptions& image) {
  if (!is_float(input.dtype())) return {input.dtype() == DType::Int8 ? Recipe::uniform(128, 1) : raw_pixels};
  if (image.normalizes()) return {{per_channel(image.mean, 0), per_channel(image.deviation, 1)}};
  const std::vector<double> values = to_doubles(input);
  std::vector<std::pair<double, Recipe>> ranked;
  for (const Recipe& recipe : usual_recipes) {
    if (axes.channels == 1 && recipe != Recipe::uniform(recipe.mean[0], recipe.deviation[0])) continue;
    double darkest = HUGE_VAL;
    double brightest = -HUGE_VAL;
    bool are_whole = true;
    for (int64_t i = 0; i < input.size(); ++i) {
      const double pixel = recipe.pixel_of(values[i], axes.channel_at(i));
      darkest = std::min(darkest, pixel);
      brightest = std::max(brightest, pixel);
      are_whole = are_whole && std::abs(pixel - std::rint(pixel)) < 1e-3;
    }
    if (!(darkest > -1.5 && brightest < 256.5 && brightest - darkest > 16)) continue;
    // The recipe that gives bytes back is the one. Otherwise, pictures fill most of their range.
    if (are_whole) return {recipe};
    ranked.emplace_back(darkest - brightest, recipe);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Recipe>::first);
  std::vector<Recipe> recipes;
  for (const auto& [span, recipe] : ranked) recipes.push_back(recipe);
  return recipes;
}

}  // namespace plumb
