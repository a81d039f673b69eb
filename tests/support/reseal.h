#pragma once

#include <cstring>
#include <span>

#include "runtime/artifact/container.h"
#include "runtime/artifact/hash.h"

namespace plumb::test {

/// Makes the hashes of a changed `.plumb` file right again, so that the change reaches the checks behind them.
inline void reseal(std::span<std::byte> file) {
  artifact::Header header;
  artifact::SectionEntry entry;
  if (file.size() < sizeof header) return;
  std::memcpy(&header, file.data(), sizeof header);
  if (header.section_count > (file.size() - sizeof header) / sizeof entry) return;
  const std::span<std::byte> table = file.subspan(sizeof header, header.section_count * sizeof entry);
  for (size_t place = 0; place < table.size(); place += sizeof entry) {
    std::memcpy(&entry, &table[place], sizeof entry);
    if (entry.offset > file.size() || entry.size > file.size() - entry.offset) continue;
    entry.hash = hash_bytes(file.subspan(entry.offset, entry.size));
    std::memcpy(&table[place], &entry, sizeof entry);
  }
  header.table_hash = hash_bytes(table);
  std::memcpy(file.data(), &header, sizeof header);
}

}  // namespace plumb::test
