#include <cmath>

#include "compiler/importers/subgraph.h"
#include "compiler/importers/tflite/custom_options.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::tflite {
namespace {

class CustomOptions {
 public:
  explicit CustomOptions(Bytes stored) : settings_(read_custom_options(stored)) {}

  double number(const char* key, std::optional<double> fallback = {}) const {
    for (const Attribute& setting : settings_) {
      if (setting.name == key && setting.reals.size() == 1) return setting.reals[0];
    }
    if (!fallback) fail(ErrorCode::InvalidModel, "its option '{}' is missing or damaged", key);
    return *fallback;
  }

  int64_t count(const char* key, std::optional<double> fallback = {}) const {
    const double value = number(key, fallback);
    require(value >= 1 && value <= INT32_MAX, "its option '{}' must be positive, but is {}", key, value);
    return static_cast<int64_t>(value);
  }

 private:
  std::vector<Attribute> settings_;
};

/// int64 [count, 2] of (class, box), for boxes [N, 4] and scores [classes, N]. A score must exceed `floor`.
Expr suppress(Expr boxes, Expr scores, Expr most, Expr overlap, Expr floor) {
  return boxes.unsqueeze({0}).apply(NonMaxSuppression{}, {scores.unsqueeze({0}), most, overlap, floor}).slice(1, 1, 3);
}

/// With zeros after the rows of `x`.
Expr filled_to(Expr x, Expr rows) { return x.pad(0, 0, rows - x.extent(0)).view({rows, x.shape(1)}); }

/// The intersection over union of each of `boxes` with box `index`. A box's corners may come in either order.
Expr overlaps_with(Expr boxes, Expr index) {
  const Exprs corners = boxes.split(1, 2);
  const Expr low = minimum(corners[0], corners[1]);
  const Expr high = maximum(corners[0], corners[1]);
  const auto area = [](Expr sides) { return sides.at(1, 0) * sides.at(1, 1); };
  const Expr own = area(high - low);
  const Expr shared = area(maximum(minimum(high, high.gather(0, index)) - maximum(low, low.gather(0, index)), 0));
  return where(shared > 0, shared / (own + own.gather(0, index) - shared), boxes.number(0));
}

/// Takes the best box in turn, and lowers the scores of the others by a Gaussian of their overlap with it.
Results soft_suppression(const TfliteNode& node) {
  const Expr most = node.indices(2).as_vector();
  const Expr sigma = node.real(5).as_scalar();
  const Expr decay = where(sigma > 0, -0.5 / sigma, sigma.number(0));
  const auto take_best = [&](Subgraph& body, const Exprs& in) {
    const Expr scores = in[2];
    const Expr best = scores.apply(ArgReduce{0, true, false});
    const Expr overlaps = overlaps_with(body.capture(node.real(0)), best);
    const Expr lowered = scores * (overlaps * overlaps * body.capture(decay)).unary(UnaryKind::Exp);
    const Expr is_gone = equal(scores.extent(0).iota(), best) | (overlaps >= body.capture(node.real(3))) |
                         (scores <= body.capture(node.real(4)));
    return Exprs{in[1], where(is_gone, scores.number(-HUGE_VAL), lowered), best, scores.gather(0, best)};
  };
  // Without boxes there is no best one.
  const Expr turns = minimum(most, node.real(1).extent(0));
  const Exprs taken = build_loop(most.builder(), turns, {}, {node.real(1)}, take_best);
  const Expr scores = taken[2].as_vector();
  const Expr count = (scores > node.real(4)).cast(DType::Int64).reduce(ReduceKind::Sum, {0});
  return Exprs{filled_to(taken[1].as_vector().slice(0, 0, count), most), filled_to(scores.slice(0, 0, count), most),
               count.as_scalar()};
}

Results non_max_suppression(const TfliteNode& node) {
  const bool gives_scores = node.has(5);
  if (gives_scores && node.input(5).known_scalar() != 0) return soft_suppression(node);
  const Expr scores = node.real(1);
  const Expr most = node.indices(2).as_vector();
  const Expr kept = suppress(node.real(0), scores.unsqueeze({0}), most, node.real(3), node.real(4)).at(1, 1);
  const Expr count = kept.extent(0).as_scalar();
  if (!gives_scores) return Exprs{filled_to(kept, most), count};
  return Exprs{filled_to(kept, most), filled_to(scores.gather(0, kept), most), count};
}

/// Corners (top, left, bottom, right) from offsets to anchors, both (y, x, height, width).
Expr decoded_boxes(const TfliteNode& node, const CustomOptions& options) {
  const auto scales = [&](const char* first, const char* second) {
    const std::vector<float> pair{static_cast<float>(options.number(first)),
                                  static_cast<float>(options.number(second))};
    return node.input(0).constant(Tensor::from({2}, pair));
  };
  const Expr offsets = node.real(0).squeeze({0});
  const Expr anchors = node.real(2);
  const Expr sizes = anchors.slice(1, 2, 4);
  const Expr centers = offsets.slice(1, 0, 2) / scales("y_scale", "x_scale") * sizes + anchors.slice(1, 0, 2);
  const Expr halves = (offsets.slice(1, 2, 4) / scales("h_scale", "w_scale")).unary(UnaryKind::Exp) * (sizes * 0.5);
  return concat({centers - halves, centers + halves}, 1);
}

Results detection_postprocess(const TfliteNode& node) {
  const CustomOptions options(node.def().custom_options);
  const int64_t most = options.count("max_detections");
  const int64_t classes = options.count("num_classes");
  const int64_t per_box = options.count("max_classes_per_detection");
  const Expr boxes = decoded_boxes(node, options);
  // A background class comes first.
  const Expr scores = node.real(1).squeeze({0}).slice(1, -classes, INT64_MAX);
  const Expr overlap = boxes.number(options.number("nms_iou_threshold"));
  // A score that equals the threshold passes.
  const Expr floor =
      boxes.number(std::nextafter(static_cast<float>(options.number("nms_score_threshold")), -HUGE_VALF));

  Expr kept_boxes;
  Expr kept_classes;
  Expr kept_scores;
  Expr count;
  if (options.number("use_regular_nms", 0) != 0) {
    const Expr by_class = scores.transpose({1, 0});
    const Expr per_class = boxes.ints({std::min(options.count("detections_per_class", 100), most)});
    const Expr pairs = suppress(boxes, by_class, per_class, overlap, floor);
    count = minimum(pairs.extent(0), most);
    const Exprs best = by_class.apply(GatherNd{}, {pairs}).apply_all(TopK{}, {count});
    kept_boxes = pairs.at(1, 1).gather(0, best[1]);
    kept_classes = pairs.at(1, 0).gather(0, best[1]);
    kept_scores = best[0];
  } else {
    const int64_t listed = std::min(per_box, classes);
    const Expr highest = scores.reduce(ReduceKind::Max, {1}, false).unsqueeze({0});
    const Expr kept = suppress(boxes, highest, boxes.ints({most}), overlap, floor).at(1, 1);
    const Exprs best = scores.gather(0, kept).apply_all(TopK{}, {boxes.ints({listed})});
    count = kept.extent(0);
    kept_boxes = kept.unsqueeze({1}).expand({1, listed}).as_vector();
    kept_classes = best[1].as_vector();
    kept_scores = best[0].as_vector();
  }
  const int64_t rows = most * per_box;
  const auto output = [&](Expr x) { return x.cast(DType::Float32).pad(0, 0, rows - x.extent(0)); };
  return Exprs{output(boxes.gather(0, kept_boxes)).view({1, rows, 4}), output(kept_classes).view({1, rows}),
               output(kept_scores).view({1, rows}), count.cast(DType::Float32)};
}

constexpr SourceOperator operators[] = {
    {"NON_MAX_SUPPRESSION_V4", non_max_suppression},
    {"NON_MAX_SUPPRESSION_V5", non_max_suppression},
    {"TFLite_Detection_PostProcess", detection_postprocess},
};

}  // namespace

Family detection_operators() { return operators; }

}  // namespace plumb::tflite
