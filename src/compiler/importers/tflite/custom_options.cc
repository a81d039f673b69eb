#include "compiler/importers/tflite/custom_options.h"

// Keeps FlatBuffers header-only: its locale serves numbers in strings, which are read as text here.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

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

}  // namespace

std::vector<Attribute> read_custom_options(Bytes options) {
  if (options.empty() || options.size() > most_map_bytes) return {};
  std::vector<uint8_t> aligned(options.size());
  std::memcpy(aligned.data(), options.data(), options.size());
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &seen)) return {};
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  std::vector<Attribute> attributes;
  for (size_t i = 0; i < std::min(map.size(), map.Keys().size()); ++i) {
    Attribute attribute{map.Keys()[i].AsKey()};
    if (read_value(map.Values()[i], attribute)) attributes.push_back(std::move(attribute));
  }
  return attributes;
}

}  // namespace plumb::tflite
