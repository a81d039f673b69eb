#include "runtime/ops/matmul.h"

#include "runtime/backends/cpu/steps/product.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/backends/cpu/steps/weights.h"

namespace plumb::cpu {
namespace {

/// One product for each matrix of a batch, to which both operands broadcast.
void list_matrices(const View& left, const Shape& right_shape, Product& product) {
  const Shape right_batch(right_shape.begin(), right_shape.end() - 2);
  Shape batch = broadcast_shapes({left.shape.begin(), left.shape.end() - 2}, right_batch);
  const int axes = static_cast<int>(batch.size());
  const Ints right_matrices = View::dense({}, DType::Float32, right_batch).broadcast(batch).leading_offsets(axes);
  batch.insert(batch.end(), left.shape.end() - 2, left.shape.end());
  const Ints left_offsets = left.broadcast(batch).leading_offsets(axes);
  product.items.resize(left_offsets.size());
  for (int64_t i = 0; i < std::ssize(left_offsets); ++i) {
    product.items[i] = {.in = left_offsets[i],
                        .panels = right_matrices[i] * panels_size(product.depth(), product.extent.columns),
                        .out = i * product.extent.rows * product.out.stride,
                        .residual = i * product.extent.rows * product.residual.stride};
  }
}

}  // namespace

bool lower_matmul(Lowering& plan, const Node& node) {
  if (!plan.computes_in_floats(node)) return false;
  View left = plan.view(node.inputs[0]);
  if (left.columns() == 0) return false;
  if (left.rank() == 1) left = *left.reshaped({1, left.size()});
  const Shape& right = plan.shape(node.inputs[1]);
  const bool by_vector = right.size() == 1;
  const int64_t columns = by_vector ? 1 : right.back();
  const bool one_matrix = element_count(right) == left.columns() * columns;
  left = plan.fitted(left, one_matrix ? Fit::Rows : Fit::Inner);

  const Epilogue epilogue = absorb_epilogue(plan, node.outputs[0], !by_vector);
  Product product = float_product(plan);
  product.in = left.start;
  product.rows.stride = one_matrix ? left.row_stride() : left.strides[left.rank() - 2];
  product.rows.depth = left.columns();
  product.panels = matrix_panels(plan, node.inputs[1]);
  product.bias = plan.dense(node.input(2));
  product.set_epilogue(plan, epilogue, {});
  const View out = plan.result(epilogue.result, by_vector ? Fit::Dense : Fit::Rows);
  product.out = RowsRef(out);
  if (by_vector) product.out.stride = 1;
  product.extent = {one_matrix ? left.rows() : left.shape[left.rank() - 2], columns};
  if (!one_matrix) list_matrices(left, right, product);
  plan.describe("matmul");
  emit_product(plan, std::move(product));
  return true;
}

}  // namespace plumb::cpu
