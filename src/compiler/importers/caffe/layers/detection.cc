#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/importers/caffe/layer.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::caffe {
namespace {

/// Width and height, or x and y.
using Pair = std::array<float, 2>;

/// Bounds on what a few lines of text can make the importer compute.
constexpr size_t most_box_shapes = 1024;
constexpr int64_t most_priors = int64_t{1} << 22;
constexpr int64_t most_images = 4096;

/// Without 1, which comes first by itself.
std::vector<float> aspect_ratios(const Field& options) {
  const bool flip = options.flag("flip", true);
  std::vector<float> ratios{1};
  for (const float ratio : options.reals("aspect_ratio")) {
    require(ratio > 0 && ratios.size() < most_box_shapes, "aspect ratios must be positive, and fewer than {}",
            most_box_shapes);
    if (std::any_of(ratios.begin(), ratios.end(), [&](float seen) { return std::abs(seen - ratio) < 1e-6F; })) continue;
    ratios.push_back(ratio);
    if (flip) ratios.push_back(1 / ratio);
  }
  return {ratios.begin() + 1, ratios.end()};
}

std::vector<Pair> box_sizes(const Field& options) {
  const std::vector<float> smallest = options.reals("min_size");
  const std::vector<float> largest = options.reals("max_size");
  require(
      !smallest.empty() && smallest.size() < most_box_shapes && (largest.empty() || largest.size() == smallest.size()),
      "it needs a 'min_size', and either no 'max_size' or one for each");
  const std::vector<float> ratios = aspect_ratios(options);
  std::vector<Pair> sizes;
  for (size_t i = 0; i < smallest.size(); ++i) {
    const float side = smallest[i];
    sizes.push_back({side, side});
    if (!largest.empty()) sizes.push_back({std::sqrt(side * largest[i]), std::sqrt(side * largest[i])});
    for (const float ratio : ratios) sizes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
  }
  return sizes;
}

/// STEM_w and STEM_h, or `key` for both. Zero counts as left out.
Pair read_pair(const Field& options, std::string_view key, const std::string& stem, Pair fallback) {
  const float both = options.real(key, 0);
  const Pair given = {options.real(stem + "_w", both), options.real(stem + "_h", both)};
  return given[0] > 0 && given[1] > 0 ? given : fallback;
}

/// A constant [1, 2, 4 * boxes]: the corners of each box as fractions of the image, and then their variances.
Exprs prior_box(const CaffeLayer& layer) {
  const Field& options = layer.options;
  const Shape grid = extents_of(layer.inputs(1, 2).front(), 2);
  const Shape pixels = extents_of(layer.bottoms.back(), 2);
  require(grid.size() == 2 && pixels.size() == 2, "its bottoms must have four axes");
  require(layer.bottoms.size() == 2 || options.has("img_size") || options.has("img_h"),
          "it needs the image as a bottom");
  const Pair image =
      read_pair(options, "img_size", "img", {static_cast<float>(pixels[1]), static_cast<float>(pixels[0])});
  const Pair step = read_pair(options, "step", "step",
                              {image[0] / static_cast<float>(grid[1]), image[1] / static_cast<float>(grid[0])});
  const float offset = options.real("offset", 0.5F);
  const bool clip = options.flag("clip");
  const std::vector<Pair> sizes = box_sizes(options);
  std::vector<float> variances = options.reals("variance");
  if (variances.size() <= 1) variances.resize(4, variances.empty() ? 0.1F : variances[0]);
  require(variances.size() == 4, "it takes one variance or four, but has {}", variances.size());
  const int64_t count = checked_mul(element_count(grid), std::ssize(sizes));
  if (count > most_priors) fail(ErrorCode::LimitExceeded, "{} boxes are past the limit of {}", count, most_priors);

  std::vector<float> values;
  for (int64_t box = 0; box < count; ++box) {
    const int64_t cell = box / std::ssize(sizes);
    const std::array<int64_t, 2> place = {cell % grid[1], cell / grid[1]};
    for (const int corner : {0, 1, 2, 3}) {
      const int axis = corner % 2;
      const float reach = sizes[box % sizes.size()][axis] * (corner < 2 ? -0.5F : 0.5F);
      const float fraction = ((static_cast<float>(place[axis]) + offset) * step[axis] + reach) / image[axis];
      values.push_back(clip ? std::clamp(fraction, 0.0F, 1.0F) : fraction);
    }
  }
  for (int64_t box = 0; box < count; ++box) values.insert(values.end(), variances.begin(), variances.end());
  return {layer.bottoms[0].constant(Tensor::from({1, 2, 4 * count}, values))};
}

/// Corners from offsets. All have a last axis of 4.
Expr decoded_boxes(const Field& options, Expr offsets, Expr priors, Expr variances) {
  const std::string_view code = options.choice("code_type", {"CORNER", "CENTER_SIZE", "CORNER_SIZE"}, "CORNER", 1);
  if (!options.flag("variance_encoded_in_target")) offsets = offsets * variances;
  if (code == "CORNER") return priors + offsets;
  const Exprs corners = priors.split(-1, 2);
  const Expr size = corners[1] - corners[0];
  if (code == "CORNER_SIZE") return priors + offsets * concat({size, size}, -1);
  const Exprs change = offsets.split(-1, 2);
  const Expr center = change[0] * size + (corners[0] + corners[1]) * 0.5;
  const Expr reach = change[1].unary(UnaryKind::Exp) * size * 0.5;
  return concat({center - reach, center + reach}, -1);
}

/// The best boxes of each class but the background, before suppression.
struct Candidates {
  Expr labels;  ///< [classes]
  Expr scores;  ///< [images, classes, boxes]
  Expr boxes;   ///< [images, classes, boxes, 4]
};

Candidates best_candidates(const CaffeLayer& layer) {
  const Field& options = layer.options;
  const Exprs& in = layer.bottoms;
  const int64_t images = in[0].dim(0);
  const int64_t classes = options.positive("num_classes");
  const int64_t located = options.flag("share_location", true) ? 1 : classes;
  const Shape prior_shape = extents_of(in[2]);
  const int64_t priors = prior_shape.size() < 3 ? 0 : element_count(extents_of(in[2], 2)) / 4;
  const int64_t boxes = checked_mul(images, priors);
  require(priors > 0 && in[0].known_size() == checked_mul(boxes, 4 * located) &&
              in[1].known_size() == checked_mul(boxes, classes),
          "the locations {}, confidences {} and priors {} do not fit {} classes", in[0].type(), in[1].type(),
          in[2].type(), classes);
  if (images > most_images || classes > most_priors) {
    fail(ErrorCode::LimitExceeded, "it is past the limit of {} images or {} classes", most_images, most_priors);
  }
  Ints listed = identity_permutation(static_cast<int>(classes));
  std::erase(listed, options.integer("background_label_id", 0));
  const Expr labels = in[0].ints(listed);

  const int64_t top_k = options.block("nms_param").integer("top_k", -1);
  const Expr scores = in[1].reshape({images, priors, classes}).transpose({0, 2, 1}).gather(1, labels);
  const Exprs best = scores.apply_all(TopK{}, {scores.ints({top_k < 0 ? priors : std::min(top_k, priors)})});
  Expr rows = best[1] + (labels.ints({images}).iota() * priors).reshape({-1, 1, 1});
  if (located > 1) rows = rows * located + labels.reshape({-1, 1});
  const Expr table = in[2].at(0, 0).reshape({2, priors, 4});
  const Expr corners = decoded_boxes(options, in[0].reshape({-1, 4}).gather(0, rows), table.at(0, 0).gather(0, best[1]),
                                     table.at(0, 1).gather(0, best[1]));
  return {labels, best[0], options.flag("clip") ? corners.unary(UnaryKind::Clip, 0, 1) : corners};
}

/// Rows of (image, label, score, left, top, right, bottom), by falling score.
Expr detections_of(const Field& options, const Candidates& candidates, int64_t image) {
  const Expr scores = candidates.scores.at(0, image);
  const Expr boxes = candidates.boxes.at(0, image);
  const int64_t per_class = scores.dim(1);
  const Expr overlap = scores.number(options.block("nms_param").real("nms_threshold", 0.3F));
  const Expr floor = scores.number(options.real("confidence_threshold", -INFINITY));
  const Expr kept = boxes.apply(NonMaxSuppression{}, {scores.unsqueeze({1}), scores.ints({per_class}), overlap, floor});
  Expr picks = kept.at(1, 0) * per_class + kept.at(1, 2);
  const int64_t most = options.integer("keep_top_k", -1);
  const Expr count = most < 0 ? picks.extent(0) : minimum(picks.extent(0), most);
  picks = picks.gather(0, scores.as_vector().gather(0, picks).apply_all(TopK{}, {count})[1]);
  const Expr labels = candidates.labels.cast(DType::Float32).gather(0, picks / per_class).unsqueeze({1});
  return concat(
      {labels * 0 + image, labels, scores.reshape({-1, 1}).gather(0, picks), boxes.reshape({-1, 4}).gather(0, picks)},
      1);
}

Exprs detection_output(const CaffeLayer& layer) {
  const Field& options = layer.options;
  // A fourth bottom is the image, to draw on.
  extents_of(layer.inputs(3, 4)[0]);
  options.ignore({"save_output_param", "visualize", "visualize_threshold", "save_file"});
  if (options.block("nms_param").real("eta", 1) != 1 || !options.flag("normalized_bbox", true)) {
    fail(ErrorCode::Unsupported, "adaptive suppression ('eta') and boxes in pixels are not supported");
  }
  const Candidates candidates = best_candidates(layer);
  Exprs rows;
  for (int64_t image = 0; image < candidates.scores.dim(0); ++image) {
    rows.push_back(detections_of(options, candidates, image));
  }
  return {concat(rows, 0).unsqueeze({0, 1})};
}

constexpr SourceLayer layers[] = {
    {"DetectionOutput", "detection_output_param", detection_output},
    {"PriorBox", "prior_box_param", prior_box},
};

}  // namespace

Family detection_layers() { return layers; }

}  // namespace plumb::caffe
