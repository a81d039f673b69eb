#pragma once

#include <optional>

#include "runtime/graph/op.h"

namespace plumb {

/// Which boxes of one class survive.
struct SuppressionRule {
  bool centered = false;
  int64_t most = 0;
  float overlap_threshold = 0;
  std::optional<float> score_threshold;
};

/// (boxes [B, N, 4], scores [B, C, N], most per class?, IoU threshold?, score threshold?) -> int64 [count, 3] of
/// (batch, class, box). A box is two opposite corners (y, x, y, x), or (x, y, width, height) if `centered`.
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  bool centered = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
  /// It reads only the last three inputs.
  SuppressionRule rule(const Inputs& in) const;
};

// A plan splits a `NonMaxSuppression` into these two, so that a device can do the work. No file holds them.

/// (boxes, scores) -> int32 [B, C, most]: each class's boxes, best first, and then -1.
struct BestBoxes {
  static constexpr std::string_view name = "BestBoxes";
  SuppressionRule rule;

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (the result of `BestBoxes`) -> that of `NonMaxSuppression`.
struct ListBoxes {
  static constexpr std::string_view name = "ListBoxes";

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
