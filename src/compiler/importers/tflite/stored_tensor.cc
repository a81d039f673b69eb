#include "compiler/importers/tflite/stored_tensor.h"

#include <algorithm>

#include "runtime/core/check.h"

namespace plumb::tflite {
namespace {

/// The first element is in the lowest bits of the first byte.
Tensor unpacked(Bytes data, const ElementType& element, const Shape& shape) {
  const int bits = element.packed_bits;
  const int64_t per_byte = 8 / bits;
  Tensor result = Tensor::uninitialized(element.dtype, shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    int q = (std::to_integer<int>(data[i / per_byte]) >> (i % per_byte * bits)) & ((1 << bits) - 1);
    if (element.dtype == DType::Int8 && q >= 1 << (bits - 1)) q -= 1 << bits;
    result.bytes()[i] = static_cast<std::byte>(q);
  }
  return result;
}

Tensor read_elements(Bytes data, const ElementType& element, const Shape& shape,
                     const std::shared_ptr<const void>& owner) {
  const DType dtype = element.dtype;
  size_t size = checked_byte_size(dtype, shape);
  if (element.packed_bits != 0) size = (size * element.packed_bits + 7) / 8;
  require(size <= data.size(), "it is {}{}, which takes {} bytes, but {} are stored", element.name, shape, size,
          data.size());
  data = data.first(size);
  if (element.packed_bits != 0) return unpacked(data, element, shape);
  if (dtype == DType::Bool) {
    Tensor flags = Tensor::uninitialized(dtype, shape);
    std::transform(data.begin(), data.end(), flags.values<bool>().begin(),
                   [](std::byte b) { return b != std::byte{}; });
    return flags;
  }
  if (!owner || reinterpret_cast<uintptr_t>(data.data()) % size_of(dtype) != 0)
    return Tensor::from_bytes(dtype, shape, data);
  return Tensor::borrow(dtype, shape, const_cast<std::byte*>(data.data()), owner);
}

/// Spreads the stored values of a sparse tensor. They are the leaves of a tree with a level for each axis and for each
/// axis of a block; a level holds either all its indices or a list of them for each parent.
class Densifier {
 public:
  Densifier(const FlatTable& sparsity, const Shape& shape) {
    enum { TraversalOrder, BlockMap, Dimensions };
    enum { Format, DenseSize, SegmentsType, Segments, IndicesType, Indices };
    const Ints order = sparsity.integers(TraversalOrder);
    const Ints blocked = sparsity.integers(BlockMap);
    require(order.size() == shape.size() + blocked.size() && blocked.size() <= shape.size() && is_permutation(order),
            "its sparse layout does not fit its shape");
    const std::vector<FlatTable> tables = sparsity.tables(Dimensions);
    require(tables.size() == order.size(), "its sparse layout does not fit its shape");

    Shape extents = shape;
    Ints strides = contiguous_strides(shape);
    const Ints position_of = inverse_permutation(order);
    for (const int64_t stored_axis : blocked) {
      const int axis = normalize_axis(stored_axis, std::ssize(shape));
      const int64_t block = tables[position_of[extents.size()]].integer(DenseSize);
      require(block > 0 && extents[axis] % block == 0, "its blocks of {} do not divide axis {}", block, axis);
      extents.push_back(block);
      strides.push_back(strides[axis]);
      extents[axis] /= block;
      strides[axis] *= block;
    }
    for (size_t i = 0; i < order.size(); ++i) {
      const FlatTable& table = tables[i];
      levels_.push_back({extents[order[i]], strides[order[i]], table.choice(Format) != 0,
                         index_list(table.choice(SegmentsType), table.table(Segments)),
                         index_list(table.choice(IndicesType), table.table(Indices))});
    }
  }

  void spread(const Tensor& values, Tensor& dense) const { visit(0, 0, 0, values, dense); }

 private:
  struct Level {
    int64_t extent;
    int64_t stride;
    bool is_sparse;
    Ints segments;
    Ints indices;
  };

  static Ints index_list(int type, const FlatTable& table) {
    enum { None, Int32, UInt16, UInt8 };
    Ints list = type == UInt8    ? table.integers<uint8_t>(0)
                : type == UInt16 ? table.integers<uint16_t>(0)
                                 : table.integers(0);
    require(is_static(list), "a sparse index is negative");
    return list;
  }

  void visit(size_t depth, int64_t parent, int64_t offset, const Tensor& values, Tensor& dense) const {
    if (depth == levels_.size()) {
      require(parent < values.size(), "it has fewer values than sparse indices");
      const size_t size = size_of(dense.dtype());
      std::memcpy(dense.bytes() + offset * size, values.bytes() + parent * size, size);
      return;
    }
    const Level& level = levels_[depth];
    if (!level.is_sparse) {
      for (int64_t i = 0; i < level.extent; ++i) {
        visit(depth + 1, checked_add(checked_mul(parent, level.extent), i), offset + i * level.stride, values, dense);
      }
      return;
    }
    require(parent + 1 < std::ssize(level.segments) && level.segments[parent + 1] <= std::ssize(level.indices) &&
                level.segments[parent + 1] - level.segments[parent] <= level.extent,
            "its sparse segments do not fit its indices");
    for (int64_t i = level.segments[parent]; i < level.segments[parent + 1]; ++i) {
      require(level.indices[i] < level.extent, "a sparse index is outside its axis");
      visit(depth + 1, i, offset + level.indices[i] * level.stride, values, dense);
    }
  }

  std::vector<Level> levels_;
};

Tensor densified(const TensorDef& tensor, Bytes data, const std::shared_ptr<const void>& owner) {
  // No pruned network keeps less than this share of a layer.
  constexpr size_t most_growth = 1 << 12;
  const ElementType& element = tensor.element;
  if (checked_byte_size(element.dtype, tensor.stored_shape) > (data.size() + most_growth) * most_growth) {
    fail(ErrorCode::LimitExceeded, "its shape {} is far larger than its {} stored bytes", tensor.stored_shape,
         data.size());
  }
  const size_t bits = element.packed_bits != 0 ? element.packed_bits : 8 * size_of(element.dtype);
  const Tensor values = read_elements(data, element, {static_cast<int64_t>(data.size() * 8 / bits)}, owner);
  Tensor dense = Tensor::zeros(element.dtype, tensor.stored_shape);
  if (dense.size() > 0) Densifier(tensor.sparsity, tensor.stored_shape).spread(values, dense);
  return dense;
}

}  // namespace

Tensor read_stored_tensor(const TensorDef& tensor, const std::shared_ptr<const void>& owner) {
  try {
    const Bytes data = tensor.data.value_or(Bytes());
    if (tensor.sparsity) return densified(tensor, data, owner);
    return read_elements(data, tensor.element, tensor.stored_shape, owner);
  } catch (const Error& error) {
    rethrow_in(format("tensor '{}'", tensor.name), error);
  }
}

}  // namespace plumb::tflite
