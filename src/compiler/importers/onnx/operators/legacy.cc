#include "compiler/importers/onnx/operator_table.h"

// Operators that ONNX called experimental, and dropped in opset 10.
namespace plumb::onnx {
namespace {

Results crop(OnnxNode& node) {
  enum { Left, Top, Right, Bottom };
  const Ints border = node.integers("border");
  const Ints size = node.integers("scale");
  require(border.size() == 4 && (size.empty() || size.size() == 2),
          "it needs 4 numbers in 'border' and 2 or none in 'scale', but has {} and {}", border, size);
  Expr x = node.input(0);
  for (const int64_t axis : {2, 3}) {
    const int64_t start = border[axis == 2 ? Top : Left];
    const int64_t after = border[axis == 2 ? Bottom : Right];
    require(start >= 0 && after >= 0, "the border {} is negative", border);
    const Expr end = size.empty() ? x.extent(axis) - after : x.ints({checked_add(start, size[axis - 2])});
    require(((end > x.extent(axis)) | (end < start)).known_scalar() != 1, "it cuts more than {} has", x.type());
    x = x.slice(axis, start, end);
  }
  return x;
}

Results scale(OnnxNode& node) { return node.input(0) * node.real("scale", 1); }

Expr filled_shape(OnnxNode& node) {
  const bool input_is_shape = node.flag("input_as_shape");
  const Expr listed = node.ints(node.integers("shape"));
  const Expr extra = node.ints(node.integers("extra_shape"));
  if (!node.has(0)) return listed;
  return join(node.builder(), {input_is_shape ? node.shape_input(0) : node.input(0).shape(), extra});
}

Results constant_fill(OnnxNode& node) {
  return node.scalar(node.dtype("dtype", DType::Float32), node.real("value", 0)).expand({filled_shape(node)});
}

Results given_tensor_fill(OnnxNode& node) {
  const Expr shape = filled_shape(node);
  const std::vector<float> values = node.reals("values");
  return shape.constant(Tensor::from({std::ssize(values)}, values)).view({shape});
}

constexpr SourceOperator operators[] = {
    {"ConstantFill", 1, constant_fill},
    {"Crop", 1, crop},
    {"GivenTensorFill", 1, given_tensor_fill},
    {"Scale", 1, scale},
};

}  // namespace

Family legacy_operators() { return operators; }

}  // namespace plumb::onnx
