#include "runtime/backends/cpu/generic/blocks.h"

#include <algorithm>

#include "runtime/backends/cpu/generic/convert.h"

namespace plumb::cpu {
namespace {

struct Steps {
  int64_t row = 0;
  int64_t column = 1;
};

void copy_matrix(size_t element_size, const void* source, Steps from, void* destination, Steps to, Extent extent) {
  // Short rows make a poor inner loop, and so do wide steps, which fall on the same few cache sets.
  const bool transposes = (from.row == 1 && from.column > 1) || (to.row == 1 && to.column > 1);
  if ((extent.columns < 4 && extent.rows > extent.columns) || (transposes && extent.rows >= 8)) {
    std::swap(extent.rows, extent.columns);
    std::swap(from.row, from.column);
    std::swap(to.row, to.column);
  }
  with_bits(element_size, [=]<class Bits>(Bits) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      const Bits* in = static_cast<const Bits*>(source) + row * from.row;
      Bits* out = static_cast<Bits*>(destination) + row * to.row;
      if (to.column == 1 && from.column == 1) {
        std::copy_n(in, extent.columns, out);
      } else if (to.column == 1 && from.column == 0) {
        std::fill_n(out, extent.columns, Bits{*in});
      } else {
        for (int64_t i = 0; i < extent.columns; ++i) out[i * to.column] = in[i * from.column];
      }
    }
  });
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
  if (!dense_) copy_matrix(size_of(dtype_), data_, {row_stride_, column_stride_}, stored, {extent_.columns}, extent_);
  if (as_ == dtype_) return stored;
  convert_run(kernels_, dtype_, stored, as_, buffer, extent_.rows * extent_.columns);
  return buffer;
}

void Block::store(const void* values, std::byte* spare) const {
  if (values == data_) return;
  const int64_t count = extent_.rows * extent_.columns;
  if (dense_) return convert_run(kernels_, as_, values, dtype_, data_, count);
  if (as_ != dtype_) convert_run(kernels_, as_, values, dtype_, spare, count);
  copy_matrix(size_of(dtype_), as_ == dtype_ ? values : spare, {extent_.columns}, data_, {row_stride_, column_stride_},
              extent_);
}

}  // namespace plumb::cpu
