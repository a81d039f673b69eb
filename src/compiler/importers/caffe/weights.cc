#include "compiler/importers/caffe/weights.h"

#include "compiler/files/text.h"
#include "compiler/importers/wire.h"
#include "runtime/core/convert.h"
#include "runtime/core/limits.h"
#include "runtime/core/shape.h"

namespace plumb::caffe {
namespace {

/// Where one generation of LayerParameter keeps its fields.
struct LayerTags {
  uint32_t name;
  uint32_t blobs;
  const LayerTags* older = nullptr;  ///< The layer that field 1 may wrap.
};
constexpr LayerTags current_layer{1, 7};
constexpr LayerTags v0_layer{1, 50};
constexpr LayerTags v1_layer{4, 6, &v0_layer};

constexpr uint32_t net_name = wire::bytes(1);
constexpr uint32_t net_v1_layer = wire::bytes(2);
constexpr uint32_t net_layer = wire::bytes(100);

Shape read_shape(wire::Reader reader) {
  Shape shape;
  while (reader.next()) {
    if (reader.tag_and_type() == wire::bytes(1) || reader.tag_and_type() == wire::varint(1)) {
      wire::append(reader, shape);
    } else {
      reader.skip();
    }
  }
  return shape;
}

/// NVIDIA's fork, and OpenCV after it, store a blob as bytes and the code of their type.
std::vector<float> raw_values(std::string_view bytes, int32_t code) {
  constexpr DType dtypes[] = {DType::Float64, DType::Float32, DType::Float16, DType::Int32, DType::UInt32};
  require(code >= 0 && code < std::ssize(dtypes), "a blob has the unknown raw_data_type {}", code);
  const size_t width = size_of(dtypes[code]);
  require(bytes.size() % width == 0, "a blob's {} bytes are no whole number of {} values", bytes.size(), dtypes[code]);
  const Tensor stored =
      Tensor::from_bytes(dtypes[code], {static_cast<int64_t>(bytes.size() / width)}, std::as_bytes(std::span(bytes)));
  const Tensor floats = convert(stored, DType::Float32);
  return {floats.values<float>().begin(), floats.values<float>().end()};
}

Tensor read_blob(wire::Reader reader) {
  Shape shape;
  Shape old_shape;
  std::vector<float> values;
  std::vector<double> doubles;
  std::string_view raw;
  int32_t raw_type = 0;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case wire::varint(1):
      case wire::varint(2):
      case wire::varint(3):
      case wire::varint(4):
        old_shape.resize(4, 1);
        old_shape[reader.tag() - 1] = reader.get_int32();
        break;
      case wire::bytes(5):
      case wire::fixed32(5): wire::append(reader, values); break;
      case wire::bytes(7): shape = read_shape(reader.get_message()); break;
      case wire::bytes(8):
      case wire::fixed64(8): wire::append(reader, doubles); break;
      case wire::varint(10): raw_type = reader.get_enum(); break;
      case wire::bytes(12): raw = wire::get_bytes(reader); break;
      default: reader.skip();
    }
  }
  if (shape.empty()) shape = old_shape;
  if (values.empty()) values.assign(doubles.begin(), doubles.end());
  if (values.empty() && !raw.empty()) values = raw_values(raw, raw_type);
  if (shape.empty() && values.size() != 1) shape = {std::ssize(values)};
  require(checked_byte_size(DType::Float32, shape) == values.size() * sizeof(float),
          "a blob of shape {} holds {} numbers", shape, values.size());
  return Tensor::from(shape, values);
}

void read_layer(wire::Reader reader, const LayerTags& tags, Weights& weights) {
  constexpr size_t most_blobs = 1024;
  std::string name;
  Blobs blobs;
  while (reader.next()) {
    if (reader.tag_and_type() == wire::bytes(tags.name)) {
      name = wire::get_bytes(reader);
    } else if (reader.tag_and_type() == wire::bytes(tags.blobs)) {
      require(blobs.size() < most_blobs, "layer '{}' has more than {} blobs", name, most_blobs);
      blobs.push_back(read_blob(reader.get_message()));
    } else if (tags.older != nullptr && reader.tag_and_type() == wire::bytes(1)) {
      read_layer(reader.get_message(), *tags.older, weights);
    } else {
      reader.skip();
    }
  }
  if (!blobs.empty()) weights.layers[name].push_back(std::move(blobs));
}

}  // namespace

Weights read_weights(std::span<const std::byte> bytes) {
  return wire::checked([&] {
    Weights weights;
    int64_t count = 0;
    for (wire::Reader reader = wire::read(as_text(bytes)); reader.next();) {
      const uint32_t key = reader.tag_and_type();
      if (key != net_layer && key != net_v1_layer) {
        reader.skip();
        continue;
      }
      if (++count > limits::nodes) fail(ErrorCode::LimitExceeded, "it is past the limit of {} layers", limits::nodes);
      read_layer(reader.get_message(), key == net_layer ? current_layer : v1_layer, weights);
    }
    return weights;
  });
}

bool looks_like_weights(std::span<const std::byte> bytes) {
  try {
    for (wire::Reader reader = wire::read(as_text(bytes)); reader.next(); reader.skip()) {
      const uint32_t key = reader.tag_and_type();
      if (key == net_layer || key == net_v1_layer) return true;
      // Before the layers come the name, the inputs with their shapes, and the state.
      if (key != net_name && (reader.tag() < 3 || reader.tag() > 8 || reader.tag() == 7)) return false;
    }
  } catch (const protozero::exception&) {
    return false;
  }
  return false;
}

}  // namespace plumb::caffe
