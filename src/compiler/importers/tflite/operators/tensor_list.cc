#include "compiler/importers/subgraph.h"
#include "compiler/importers/tflite/custom_options.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/ops/indexing.h"

// TensorFlow's lists, which Keras leaves in the loop of a recurrent layer with a free batch. A list is its items,
// stacked. While it has no item yet, the extents that only an item would tell are 0.
namespace plumb::tflite {
namespace {

DType item_dtype(const TfliteNode& node) {
  constexpr std::pair<int64_t, DType> codes[] = {{1, DType::Float32}, {2, DType::Float64}, {3, DType::Int32},
                                                 {4, DType::UInt8},   {5, DType::Int16},   {6, DType::Int8},
                                                 {9, DType::Int64},   {10, DType::Bool},   {19, DType::Float16}};
  const int64_t wanted = read_flex_attribute(node.def().custom_options, "element_dtype");
  for (const auto& [code, dtype] : codes) {
    if (code == wanted) return dtype;
  }
  unsupported("a list of TensorFlow's type {} is not supported", wanted);
}

/// An item's shape is a vector, with -1 for what is unknown, or just -1.
Expr new_list(const TfliteNode& node, const Extent& length) {
  const Expr shape = maximum(node.indices(0), 0);
  return shape.number(0).cast(item_dtype(node)).expand({length, shape});
}

Results reserve(const TfliteNode& node) { return new_list(node, node.indices(1)); }
Results empty_list(const TfliteNode& node) { return new_list(node, 0); }
Results from_tensor(const TfliteNode& node) { return node.input(0); }
Results length(const TfliteNode& node) { return node.input(0).extent(0).as_scalar(); }

/// The list, or zeros in the shape `item` if it has no item yet.
Expr with_item_shape(Expr list, Expr item) {
  const Expr is_blank = equal(product(list.shape()), 0).as_scalar();
  if (is_blank.known_scalar() == 0) return list;
  const Expr zeros_shape = join(list.builder(), {list.extent(0), item});
  const auto zeros = [&](Subgraph& branch) {
    return Exprs{branch.capture(list).number(0).expand({branch.capture(zeros_shape)})};
  };
  return build_if(is_blank, zeros, [&](Subgraph& branch) { return Exprs{branch.capture(list)}; })[0];
}

/// For the operators that read items, and take their shape at input `shape` for those that were never set.
Expr items(const TfliteNode& node, size_t shape) {
  const std::optional<Ints> known = node.input(shape).known_ints();
  const bool tells = known && node.input(shape).rank() == 1 && is_static(*known);
  return tells ? with_item_shape(node.input(0), node.indices(shape)) : node.input(0);
}

/// Later operators may need the rank, which a list loses in a loop if it starts without one.
Expr with_declared_rank(const TfliteNode& node, Expr x, size_t output = 0) {
  const TensorDef& declared = node.result(output);
  return x.rank() < 0 && !declared.shape.empty() ? x.reshape(Ints(declared.shape.size(), 0)) : x;
}

Results set_item(const TfliteNode& node) {
  const Expr item = node.real(2);
  const Expr index = node.indices(1).as_vector();
  Expr list = with_item_shape(node.input(0), item.shape());
  if (read_flex_attribute(node.def().custom_options, "resize_if_index_out_of_bounds") != 0)
    list = list.pad(0, 0, maximum(index + 1 - list.extent(0), 0));
  return list.apply(ScatterNd{}, {index, item});
}

Results push_back(const TfliteNode& node) {
  const Expr item = node.real(1);
  return concat({with_item_shape(node.input(0), item.shape()), item.unsqueeze({0})}, 0);
}

Results pop_back(const TfliteNode& node) {
  const Expr list = items(node, 1);
  return Exprs{list.slice(0, 0, -1), with_declared_rank(node, list.at(0, -1), 1)};
}

Results gather(const TfliteNode& node) { return with_declared_rank(node, items(node, 2).gather(0, node.indices(1))); }
Results stack_items(const TfliteNode& node) { return with_declared_rank(node, items(node, 1)); }

Results resize(const TfliteNode& node) {
  const Expr list = node.input(0);
  const Expr wanted = node.indices(1).as_vector();
  return list.pad(0, 0, maximum(wanted - list.extent(0), 0)).slice(0, 0, wanted);
}

constexpr SourceOperator operators[] = {
    {"FlexEmptyTensorList", empty_list},   {"FlexTensorListFromTensor", from_tensor},
    {"FlexTensorListGather", gather},      {"FlexTensorListGetItem", gather},
    {"FlexTensorListLength", length},      {"FlexTensorListPopBack", pop_back},
    {"FlexTensorListPushBack", push_back}, {"FlexTensorListReserve", reserve},
    {"FlexTensorListResize", resize},      {"FlexTensorListSetItem", set_item},
    {"FlexTensorListStack", stack_items},
};

}  // namespace

Family tensor_list_operators() { return operators; }

}  // namespace plumb::tflite
