#include "compiler/importers/onnx/tensors.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/onnx_importer.h"
#include "compiler/importers/wire.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"

namespace plumb {
namespace onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "raw tensor data is used as it is stored");

using wire::bytes;
using wire::get_bytes;
using wire::varint;

struct TensorFields {
  std::string_view name;
  Shape shape;
  int64_t element_type = 0;
  std::optional<std::string_view> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  Ints integers;
  bool is_external = false;
  ExternalData::Entries external;
};

void add_entry(wire::Reader reader, ExternalData::Entries& entries) {
  std::string_view key;
  std::string_view value;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes(1): key = get_bytes(reader); break;
      case bytes(2): value = get_bytes(reader); break;
      default: reader.skip();
    }
  }
  entries[key] = value;
}

TensorFields parse_fields(std::string_view message) {
  TensorFields fields;
  for (wire::Reader reader = wire::read(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case varint(1):
      case bytes(1): wire::append(reader, fields.shape); break;
      case varint(2): fields.element_type = reader.get_int64(); break;
      case bytes(3): fail(ErrorCode::InvalidModel, "it is stored in segments, which no runtime reads");
      case wire::fixed32(4):
      case bytes(4): wire::append(reader, fields.floats); break;
      case varint(5):
      case bytes(5):
      case varint(7):
      case bytes(7):
      case varint(11):
      case bytes(11): wire::append(reader, fields.integers); break;
      case bytes(8): fields.name = get_bytes(reader); break;
      case bytes(9): fields.raw = get_bytes(reader); break;
      case wire::fixed64(10):
      case bytes(10): wire::append(reader, fields.doubles); break;
      case bytes(13): add_entry(reader.get_message(), fields.external); break;
      case varint(14): fields.is_external = reader.get_int64() == 1; break;
      default: reader.skip();
    }
  }
  require(fields.element_type != 0, "it has no element type");
  require(is_static(fields.shape), "its shape {} has a negative extent", fields.shape);
  return fields;
}

template <class T>
SharedBytes owned(std::vector<T> values) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return {std::as_bytes(std::span(*owner)), owner};
}

/// The bytes that `raw_data` would hold, from the typed fields.
SharedBytes typed_data(TensorFields& fields, DType dtype) {
  if (dtype == DType::Float32) return owned(std::move(fields.floats));
  if (dtype == DType::Float64) return owned(std::move(fields.doubles));
  const size_t width = size_of(dtype);
  std::vector<std::byte> narrowed(fields.integers.size() * width);
  for (size_t i = 0; i < fields.integers.size(); ++i) std::memcpy(&narrowed[i * width], &fields.integers[i], width);
  return owned(std::move(narrowed));
}

Tensor widen(DType dtype, const Shape& shape, int bits, std::span<const std::byte> packed) {
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  const int sign = dtype == DType::Int8 ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int code = (std::to_integer<int>(packed[i * bits / 8]) >> (i * bits % 8)) & ((1 << bits) - 1);
    tensor.bytes()[i] = static_cast<std::byte>((code ^ sign) - sign);
  }
  return tensor;
}

Tensor wrap(DType dtype, const Shape& shape, const SharedBytes& data) {
  if (dtype == DType::Bool) return convert(Tensor::from_bytes(DType::UInt8, shape, data.bytes), dtype);
  const bool aligned = reinterpret_cast<uintptr_t>(data.bytes.data()) % size_of(dtype) == 0;
  if (!aligned || data.owner == nullptr || data.bytes.empty()) return Tensor::from_bytes(dtype, shape, data.bytes);
  return Tensor::borrow(dtype, shape, const_cast<std::byte*>(data.bytes.data()), data.owner);
}

/// Where the bytes of a message come from.
struct Source {
  std::shared_ptr<const void> owner;
  ExternalData* external = nullptr;
};

/// Null if Plumb cannot hold the element type.
Tensor decode_dense(TensorFields& fields, const Source& source) {
  const ElementType type = element_type(fields.element_type);
  if (!type.dtype) return {};
  size_t size = checked_byte_size(*type.dtype, fields.shape);
  if (type.narrow_bits > 0) size = (size * type.narrow_bits + 7) / 8;

  SharedBytes data;
  if (fields.is_external) {
    require(source.external != nullptr, "its data is external, which only a model's tensors may be");
    data = source.external->read(fields.external, size);
  } else if (fields.raw && !fields.raw->empty()) {
    data = {std::as_bytes(std::span(*fields.raw)), source.owner};
  } else {
    data = typed_data(fields, *type.dtype);
  }
  require(data.bytes.size() == size, "{}{} takes {} bytes, but the file holds {}", type.name, fields.shape, size,
          data.bytes.size());
  return type.narrow_bits > 0 ? widen(*type.dtype, fields.shape, type.narrow_bits, data.bytes)
                              : wrap(*type.dtype, fields.shape, data);
}

/// `indices` holds a position in the flattened tensor for each value, or its coordinates.
Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape) {
  const Shape extents = indices.rank() == 2 ? shape : Shape{element_count(shape)};
  const Ints coordinates = to_ints(indices);
  require(coordinates.size() == static_cast<size_t>(values.size()) * extents.size(),
          "the sparse indices {} do not fit the values {}", indices, values);
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  const size_t width = size_of(values.dtype());
  auto coordinate = coordinates.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      require(0 <= *coordinate && *coordinate < extent, "the sparse index {} is outside {}", *coordinate, shape);
      position = position * extent + *coordinate++;
    }
    std::memcpy(dense.bytes() + position * width, values.bytes() + i * width, width);
  }
  return dense;
}

StoredTensor store(Tensor tensor, int64_t element_type) {
  return {tensor ? std::make_shared<Constant>(std::move(tensor)) : nullptr, element_type};
}

StoredTensor decode_sparse(std::string_view message, const Source& source) {
  TensorFields values;
  TensorFields indices;
  Shape shape;
  for (wire::Reader reader = wire::read(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes(1): values = parse_fields(get_bytes(reader)); break;
      case bytes(2): indices = parse_fields(get_bytes(reader)); break;
      case varint(3):
      case bytes(3): wire::append(reader, shape); break;
      default: reader.skip();
    }
  }
  const Tensor elements = decode_dense(values, source);
  if (!elements) return {nullptr, values.element_type};
  return store(densify(elements, decode_dense(indices, source), shape), values.element_type);
}

StoredTensor decode(const TensorProto& proto, const Source& source) {
  if (proto.sparse) return decode_sparse(proto.message, source);
  TensorFields fields = parse_fields(proto.message);
  return store(decode_dense(fields, source), fields.element_type);
}

}  // namespace

const StoredTensor& TensorStore::get(const TensorProto& proto) {
  if (const auto known = decoded_.find(&proto); known != decoded_.end()) return known->second;
  try {
    return decoded_[&proto] = wire::checked([&] { return decode(proto, {file_owner_, &external_}); });
  } catch (const Error& error) {
    rethrow_in(proto.name.empty() ? "its tensor" : format("tensor '{}'", proto.name), error);
  }
}

}  // namespace onnx

Tensor read_onnx_tensor(std::span<const std::byte> bytes, std::string* name) {
  try {
    onnx::TensorFields fields = wire::checked([&] {
      return onnx::parse_fields({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    });
    onnx::native_dtype(fields.element_type);
    if (name != nullptr) *name = fields.name;
    return onnx::decode_dense(fields, {});
  } catch (const Error& error) {
    rethrow_in("cannot read it as an ONNX tensor", error);
  }
}

}  // namespace plumb
