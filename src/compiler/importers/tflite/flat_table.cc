#include "compiler/importers/tflite/flat_table.h"

#include "runtime/core/check.h"

namespace plumb::tflite {

Bytes checked_part(Bytes bytes, uint64_t offset, uint64_t size) {
  require(offset <= bytes.size() && size <= bytes.size() - offset,
          "the file is truncated or damaged: a part of it lies outside it; download or convert the model again");
  return bytes.subspan(offset, size);
}

FlatTable::FlatTable(Bytes file, uint64_t position) : file_(file), position_(position) {
  const uint64_t layout = position - static_cast<uint64_t>(int64_t{load<int32_t>(file, position)});
  offsets_ = checked_part(file, layout, load<uint16_t>(file, layout));
}

uint64_t FlatTable::locate(int field) const {
  // The offsets of the fields follow two sizes.
  const size_t entry = sizeof(uint16_t) * (2 + field);
  if (entry + sizeof(uint16_t) > offsets_.size()) return 0;
  const auto offset = load<uint16_t>(offsets_, entry);
  return offset == 0 ? 0 : position_ + offset;
}

Bytes FlatTable::bytes(int field, size_t element_size) const {
  if (!has(field)) return {};
  const uint64_t start = follow(locate(field));
  return checked_part(file_, start + sizeof(uint32_t), uint64_t{load<uint32_t>(file_, start)} * element_size);
}

std::string_view FlatTable::text(int field) const {
  const Bytes letters = bytes(field);
  return {reinterpret_cast<const char*>(letters.data()), letters.size()};
}

FlatTable FlatTable::table(int field) const {
  return has(field) ? FlatTable(file_, follow(locate(field))) : FlatTable();
}

std::vector<FlatTable> FlatTable::tables(int field) const {
  const Bytes offsets = bytes(field, sizeof(uint32_t));
  std::vector<FlatTable> all;
  for (size_t i = 0; i < offsets.size(); i += sizeof(uint32_t)) {
    all.push_back({file_, follow(offsets.data() - file_.data() + i)});
  }
  return all;
}

}  // namespace plumb::tflite
