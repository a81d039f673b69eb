#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/shape.h"

namespace plumb::caffe {

/// A field of protobuf's text format: one value, or a block of fields. The file as a whole is a block.
/// Looking a field up marks it as read, so that none is passed over in silence. Errors give the line.
struct Field {
  std::string name;  ///< In lower case.
  int64_t line = 0;
  bool is_block = true;
  std::string value;
  std::vector<Field> fields;
  mutable bool was_read = false;

  std::vector<const Field*> all(std::string_view key) const;
  /// Null if it is absent. Throws if it is repeated.
  const Field* find(std::string_view key) const;
  bool has(std::string_view key) const { return !all(key).empty(); }
  /// Marks fields that do not matter to inference.
  void ignore(std::initializer_list<std::string_view> keys) const;
  std::vector<const Field*> blocks(std::string_view key) const;
  /// An empty block if it is absent.
  const Field& block(std::string_view key) const;

  std::string text(std::string_view key, std::string_view fallback = "") const;
  std::vector<std::string> texts(std::string_view key) const;
  /// Without a fallback the field is required. Caffe's integers have 32 bits.
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = {}) const;
  int64_t positive(std::string_view key, std::optional<int64_t> fallback = {}) const;
  Ints integers(std::string_view key) const;
  float real(std::string_view key, float fallback) const;
  std::vector<float> reals(std::string_view key) const;
  bool flag(std::string_view key, bool fallback = false) const;
  /// The name that the field holds, in any letter case or by its number, which is `first` for `names[0]`.
  std::string_view choice(std::string_view key, std::initializer_list<std::string_view> names,
                          std::string_view fallback, int first = 0) const;
};

Field parse_prototxt(std::span<const std::byte> bytes);

}  // namespace plumb::caffe
