#pragma once

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/core/shape.h"

namespace plumb::tflite {

using Bytes = std::span<const std::byte>;

/// Throws unless `size` bytes from `offset` lie inside `bytes`.
Bytes checked_part(Bytes bytes, uint64_t offset, uint64_t size);

template <class T>
T load(Bytes bytes, uint64_t offset) {
  T value;
  std::memcpy(&value, checked_part(bytes, offset, sizeof(T)).data(), sizeof(T));
  return value;
}

/// A FlatBuffers table whose fields are read by their position in the schema. Every read checks its bounds and needs
/// no alignment, so fields that Plumb does not know cost nothing and can do no harm.
class FlatTable {
 public:
  /// A table that is left out: every field has its default.
  FlatTable() = default;
  static FlatTable root(Bytes file) { return {file, load<uint32_t>(file, 0)}; }

  explicit operator bool() const { return !file_.empty(); }
  bool has(int field) const { return locate(field) != 0; }

  template <class T>
  T scalar(int field, T fallback = {}) const {
    const uint64_t position = locate(field);
    return position == 0 ? fallback : load<T>(file_, position);
  }
  bool flag(int field, bool fallback = false) const { return scalar<uint8_t>(field, fallback ? 1 : 0) != 0; }
  int64_t integer(int field, int32_t fallback = 0) const { return scalar<int32_t>(field, fallback); }
  /// An enumeration of one byte.
  int choice(int field) const { return scalar<uint8_t>(field); }
  double real(int field) const { return scalar<float>(field); }

  /// The elements of a vector, each `element_size` bytes long.
  Bytes bytes(int field, size_t element_size = 1) const;
  std::string_view text(int field) const;
  FlatTable table(int field) const;
  std::vector<FlatTable> tables(int field) const;

  template <class T>
  std::vector<T> vector(int field) const {
    const Bytes stored = bytes(field, sizeof(T));
    std::vector<T> values(stored.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), stored.data(), stored.size());
    return values;
  }
  template <class Stored = int32_t>
  Ints integers(int field) const {
    const std::vector<Stored> values = vector<Stored>(field);
    return {values.begin(), values.end()};
  }

 private:
  FlatTable(Bytes file, uint64_t position);
  /// The field's position in the file, or 0 if it is left out.
  uint64_t locate(int field) const;
  uint64_t follow(uint64_t position) const { return position + load<uint32_t>(file_, position); }

  Bytes file_;
  uint64_t position_ = 0;
  Bytes offsets_;
};

}  // namespace plumb::tflite
