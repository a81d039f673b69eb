#include "compiler/importers/tflite/custom_options.h"

// Keeps FlatBuffers header-only: its locale serves numbers in strings, which are read as text here.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include "compiler/importers/wire.h"

namespace plumb::tflite {
namespace {

/// Larger options are a payload, not a map of settings. Parts of a map may be shared, so this also bounds the copies.
constexpr size_t most_map_bytes = 1 << 12;

/// Returns false for what is no number. A list with any real in it becomes one of reals.
bool add_number(const flexbuffers::Reference& value, Attribute& attribute) {
  if (!value.IsNumeric() && !value.IsBool()) return false;
  if (value.IsFloat()) attribute.kind = Attribute::Kind::Reals;
  attribute.reals.push_back(value.AsDouble());
  attribute.integers.push_back(value.IsFloat() ? 0 : value.AsInt64());
  return true;
}

template <class List>
bool add_numbers(const List& list, Attribute& attribute) {
  for (size_t i = 0; i < list.size(); ++i) {
    if (!add_number(list[i], attribute)) return false;
  }
  return true;
}

bool read_value(const flexbuffers::Reference& value, Attribute& attribute) {
  if (value.IsString()) {
    attribute.kind = Attribute::Kind::Text;
    attribute.text = value.AsString().str();
    return true;
  }
  if (value.IsTypedVector()) return add_numbers(value.AsTypedVector(), attribute);
  if (value.IsUntypedVector()) return add_numbers(value.AsVector(), attribute);
  return add_number(value, attribute);
}

/// Empty unless the options are a whole FlexBuffer.
std::vector<uint8_t> verified_copy(Bytes options) {
  std::vector<uint8_t> aligned(options.size());
  if (aligned.empty()) return {};
  std::memcpy(aligned.data(), options.data(), options.size());
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &seen)) return {};
  return aligned;
}

/// From a NodeDef, whose field 5 maps names to AttrValues.
int64_t find_attribute(wire::Reader node, std::string_view name) {
  while (node.next(5, protozero::pbf_wire_type::length_delimited)) {
    wire::Reader entry = node.get_message();
    if (!entry.next(1, protozero::pbf_wire_type::length_delimited) || wire::get_bytes(entry) != name) continue;
    if (!entry.next(2, protozero::pbf_wire_type::length_delimited)) continue;
    wire::Reader value = entry.get_message();
    if (value.next() && value.wire_type() == protozero::pbf_wire_type::varint) return value.get_int64();
  }
  return 0;
}

}  // namespace

int64_t read_flex_attribute(Bytes options, std::string_view name) {
  const std::vector<uint8_t> aligned = verified_copy(options);
  require(!aligned.empty(), "its options are damaged");
  // They hold the operator's name, and then its NodeDef.
  const std::string node = flexbuffers::GetRoot(aligned).AsVector()[1].AsString().str();
  return wire::checked([&] { return find_attribute(wire::read(node), name); });
}

std::vector<Attribute> read_custom_options(Bytes options) {
  if (options.size() > most_map_bytes) return {};
  const std::vector<uint8_t> aligned = verified_copy(options);
  if (aligned.empty()) return {};
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  std::vector<Attribute> attributes;
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    Attribute attribute{map.Keys()[i].AsKey()};
    if (read_value(map.Values()[i], attribute)) attributes.push_back(std::move(attribute));
  }
  return attributes;
}

}  // namespace plumb::tflite
