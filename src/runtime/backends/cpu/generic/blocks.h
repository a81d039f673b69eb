#pragma once

#include "runtime/backends/cpu/context.h"

// Kernels see dense blocks in a few compute types; these functions stand between them and views of any type.
namespace plumb::cpu {

/// The bytes of the widest element, by which buffers are sized.
constexpr int64_t widest_element = 8;

/// Calls `function(T{})` with the unsigned integer of `size` bytes.
template <class Function>
decltype(auto) with_bits(size_t size, const Function& function) {
  switch (size) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

/// A view that a kernel reads or writes as the type `as`.
struct Operand {
  View view;
  DType as = DType::Float32;
};

/// Some rows and columns of an operand, while a step runs.
class Block {
 public:
  /// The offset and the strides count elements.
  Block(const RunContext& context, const Operand& operand, int64_t offset, Extent extent, int64_t row_stride,
        int64_t column_stride);

  /// The dense elements in the compute type: where they lie if possible, otherwise in `buffer`. `spare` is as large.
  const void* load(std::byte* buffer, std::byte* spare) const;
  /// Where a kernel should write the elements that it then hands to `store`.
  void* target(std::byte* buffer) const { return dense_ && as_ == dtype_ ? data_ : buffer; }
  void store(const void* values, std::byte* spare) const;

 private:
  const Kernels& kernels_;
  DType dtype_;
  DType as_;
  std::byte* data_;
  Extent extent_;
  int64_t row_stride_;
  int64_t column_stride_;
  bool dense_;
};

}  // namespace plumb::cpu
