#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/plan/backend.h"
#include "runtime/plan/homes.h"
#include "runtime/plan/memory_plan.h"
#include "runtime/plan/view.h"

namespace plumb {

/// What every backend with strided views does to cut a bound graph into steps. A step starts at one node, may absorb
/// later ones and defines the views of its results. All that a step touches is alive together, so no result overlaps
/// an operand.
class StepPlanner {
 public:
  virtual ~StepPlanner() = default;

  const Graph& graph() const { return graph_; }
  const Shape& shape(ValueId value) const { return *graph_.type(value).shape; }
  bool is_float32(ValueId value) const { return graph_.type(value).dtype == DType::Float32; }

  /// The node that reads `value`, if nothing else does, it is still to be lowered, and this step may absorb it.
  const Node* sole_consumer(ValueId value) const;
  /// The first node that reads `value`, if it is still to be lowered.
  const Node* first_consumer(ValueId value) const;
  /// Whether an earlier step has computed it. Constants and left-out inputs count.
  bool is_ready(ValueId value) const;
  void absorb(const Node& node);

  /// Of a value that is ready, in its `operand_type`.
  View view(ValueId value);
  /// `source`, or a dense copy if it does not fit.
  View fitted(const View& source, Fit fit);
  /// Memory for this step alone.
  View temporary(DType dtype, const Shape& shape);

  /// Where `value` is wanted later, if anywhere.
  std::optional<View> home(ValueId value);
  /// Decides where the step writes `value`: at its home if that fits, otherwise in a new dense buffer. With an `order`,
  /// the fit and the returned view are those of the value transposed by it.
  View result(ValueId value, Fit fit, const Ints& order = {});
  /// Makes `value` a view of elements that exist, or that the step writes.
  void define(ValueId value, View elements);

  /// Adds to the step's name, as profiles show it.
  void describe(std::string_view kernel);

  /// Makes the step copy elements, unless they are already there. It converts them if the types differ.
  virtual void copy(const View& from, const View& to) = 0;
  /// One element that is 0.
  virtual View zero(DType dtype) = 0;

 protected:
  /// Where `plan_memory` or the like has put a buffer.
  struct Place {
    int64_t block = 0;
    size_t offset = 0;
  };

  explicit StepPlanner(const Graph& graph);

  /// The type in which the backend keeps the elements of a value that it computes.
  virtual DType storage_type(ValueId value) const { return graph_.type(value).dtype; }
  /// The type in which the current step reads a value. Nothing if its kernels read and write any.
  virtual std::optional<DType> operand_type(ValueId /*value*/) const { return std::nullopt; }
  /// Whether the current step could compute a later node in the types that it needs.
  virtual bool may_absorb(const Node& /*node*/) const { return true; }
  virtual View place_constant(ValueId value) = 0;
  virtual void end_step(StepInfo step) = 0;

  /// Calls `lower` for each node that no earlier step absorbed.
  void lower_nodes(const std::function<void(const Node&)>& lower);
  /// Buffers are numbered from 1 in the order in which they are added. Those outside the arena have no bytes.
  Ref add_buffer(size_t arena_bytes);
  void set_input(ValueId value, View elements) { views_[value] = std::move(elements); }
  void set_output(ValueId value, View elements) { storage_[value] = std::move(elements); }
  int step_count() const { return step_count_; }
  /// By buffer.
  std::vector<Lifetime>& lifetimes() { return lifetimes_; }
  /// By value.
  std::vector<std::optional<View>>& views() { return views_; }
  /// Reports where each buffer of the arena lies, in the order in which the steps take and free them.
  void trace_arena(const Trace& trace, const std::function<Place(int buffer)>& place_of) const;

 private:
  View touch(View elements);
  View storage(ValueId value, int depth);
  std::optional<View> find_home(ValueId value, int depth);
  void finish_step();

  const Graph& graph_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::optional<View>> views_;
  std::vector<std::optional<View>> converted_;  ///< By value: its elements in the other type that a step wanted.
  std::vector<int> uses_;
  std::vector<NodeId> first_consumers_;
  std::vector<bool> lowered_;
  std::vector<Home> homes_;
  std::vector<std::optional<View>> storage_;  ///< By value: memory that is set aside before the value is computed.
  StepInfo step_;
  int step_count_ = 0;
};

/// Lowers a node that views and strided copies can do: a reshape, Transpose, Slice, Split, Expand, Concat, Pad or Tile.
/// Returns false for any other.
bool lower_movement(StepPlanner& plan, const Node& node);
bool is_strided_movement(const Op& op);

/// Copies `from` into `to` at the corner `before`, and sets the rest of `to` to the one element of `fill`.
void copy_padded(StepPlanner& plan, const View& from, const View& to, const Ints& before, const View& fill);

/// An activation and a residual Add after a value, in either order, which the value's kernel can do as well.
struct Tail {
  ValueId result = no_value;
  const Node* activation = nullptr;
  ValueId residual = no_value;  ///< It broadcasts to the result.
  bool residual_last = false;
};

Tail absorb_tail(StepPlanner& plan, ValueId value, bool with_residual,
                 const std::function<bool(const Node&)>& is_activation);

/// Sorts the nodes of a step, and adds its inputs and FLOPs. It is left until someone looks, to keep planning quick.
void complete_step_info(const Graph& graph, StepInfo& step);

}  // namespace plumb
