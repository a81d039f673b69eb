#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "runtime/core/check.h"

/// Reading protocol buffers. Switching on these keys skips a field of an unexpected wire type, as an unknown one.
namespace plumb::wire {

using Reader = protozero::pbf_reader;

constexpr uint32_t varint(uint32_t tag) { return protozero::tag_and_type(tag, protozero::pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t tag) { return protozero::tag_and_type(tag, protozero::pbf_wire_type::fixed32); }
constexpr uint32_t fixed64(uint32_t tag) { return protozero::tag_and_type(tag, protozero::pbf_wire_type::fixed64); }
constexpr uint32_t bytes(uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited);
}

inline Reader read(std::string_view message) { return {message.data(), message.size()}; }

inline std::string_view get_bytes(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

// A repeated field of numbers may come packed or one number at a time.

inline void append(Reader& reader, std::vector<int64_t>& values) {
  if (reader.wire_type() == protozero::pbf_wire_type::varint) return values.push_back(reader.get_int64());
  for (const int64_t value : reader.get_packed_int64()) values.push_back(value);
}

inline void append(Reader& reader, std::vector<float>& values) {
  if (reader.wire_type() == protozero::pbf_wire_type::fixed32) return values.push_back(reader.get_float());
  const auto packed = reader.get_packed_float();
  values.insert(values.end(), packed.begin(), packed.end());
}

inline void append(Reader& reader, std::vector<double>& values) {
  if (reader.wire_type() == protozero::pbf_wire_type::fixed64) return values.push_back(reader.get_double());
  const auto packed = reader.get_packed_double();
  values.insert(values.end(), packed.begin(), packed.end());
}

/// Calls `parse`, and turns protozero's exceptions into Plumb's.
template <class Parse>
auto checked(const Parse& parse) {
  try {
    return parse();
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorCode::InvalidModel, "the file is truncated or damaged: a field runs past the end of its message");
  } catch (const protozero::exception& error) {
    fail(ErrorCode::InvalidModel, "the file is damaged: it is not a valid protocol buffer ({})", error.what());
  }
}

}  // namespace plumb::wire
