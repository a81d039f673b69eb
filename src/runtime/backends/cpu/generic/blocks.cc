#include "runtime/backends/cpu/generic/blocks.h"

#include <utility>

#include "runtime/backends/cpu/generic/convert.h"
#include "runtime/backends/cpu/steps/matrix_copy.h"

namespace plumb::cpu {
namespace {

void copy_block(const Kernels& kernels, DType dtype, const void* source, Steps from, void* destination, Steps to,
                Extent extent) {
  // Short rows make a poor inner loop, and so do wide steps, which fall on the same few cache sets.
  if ((extent.columns < 4 && extent.rows > extent.columns) || (to.row == 1 && to.column > 1 && extent.rows >= 8)) {
    std::swap(extent.rows, extent.columns);
    std::swap(from.row, from.column);
    std::swap(to.row, to.column);
  }
  copy_matrix(kernels, size_of(dtype), source, from, destination, to, extent);
}

}  // namespace

Block::Block(const RunContext& context, const Operand& operand, int64_t offset, Extent extent, int64_t row_stride,
             int64_t column_stride)
    : kernels_(context.kernels),
      dtype_(operand.view.dtype),
      as_(operand.as),
      data_(context.at<std::byte>(operand.view.start) + offset * static_cast<int64_t>(size_of(dtype_))),
      extent_(extent),
      row_stride_(row_stride),
      column_stride_(column_stride),
      dense_(extent.columns == 0 ||
             ((extent.columns == 1 || column_stride == 1) && (extent.rows == 1 || row_stride == extent.columns))) {}

const void* Block::load(std::byte* buffer, std::byte* spare) const {
  std::byte* stored = dense_ ? data_ : as_ == dtype_ ? buffer : spare;
  if (!dense_) copy_block(kernels_, dtype_, data_, {row_stride_, column_stride_}, stored, {extent_.columns}, extent_);
  if (as_ == dtype_) return stored;
  convert_run(kernels_, dtype_, stored, as_, buffer, extent_.rows * extent_.columns);
  return buffer;
}

void Block::store(const void* values, std::byte* spare) const {
  if (values == data_) return;
  const int64_t count = extent_.rows * extent_.columns;
  if (dense_) return convert_run(kernels_, as_, values, dtype_, data_, count);
  if (as_ != dtype_) convert_run(kernels_, as_, values, dtype_, spare, count);
  copy_block(kernels_, dtype_, as_ == dtype_ ? values : spare, {extent_.columns}, data_, {row_stride_, column_stride_},
             extent_);
}

}  // namespace plumb::cpu
