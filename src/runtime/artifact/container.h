#pragma once

// The outer layer of a `.plumb` file: a header, a section table, and the sections. See docs/internals/file-format.md.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace plumb::artifact {

static_assert(std::endian::native == std::endian::little, "a .plumb file is little-endian, and used in place");

using Bytes = std::span<const std::byte>;
/// A file, or a part of one, as runs of memory that belong to someone else.
using Pieces = std::vector<Bytes>;

constexpr std::array<char, 8> magic = {'\x89', 'P', 'L', 'U', 'M', 'B', '\r', '\n'};
constexpr uint32_t format_version = 1;
constexpr uint32_t most_sections = 4096;
/// Of each section in the file, and of each constant in the weights section.
constexpr size_t alignment = 64;

enum class SectionKind : uint32_t { Graph = 1, Weights = 2, Blob = 3 };

struct Header {
  std::array<char, 8> magic = artifact::magic;
  uint32_t version = format_version;
  uint32_t section_count = 0;
  uint64_t file_size = 0;
  uint64_t table_hash = 0;
};

struct SectionEntry {
  /// A reader that does not know the section's kind must refuse the file, not skip the section.
  static constexpr uint32_t required = 1;

  SectionKind kind{};
  uint32_t flags = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t hash = 0;
};

static_assert(sizeof(Header) == 32 && sizeof(SectionEntry) == 32);

struct NewSection {
  SectionKind kind{};
  uint32_t flags = SectionEntry::required;
  Pieces content;
};

/// The zeros that follow `size` bytes up to the next aligned place.
Bytes padding_after(uint64_t size);

/// Lays out a whole file. The result refers to the sections' memory and to `front`, which receives header and table.
Pieces lay_out_file(std::span<const NewSection> sections, std::vector<std::byte>& front);

bool has_magic(Bytes file);
/// Throws unless `hash` is the one that the section should have.
void check_hash(const SectionEntry& entry, uint64_t hash);

/// A file whose header and table are sound, and whose sections lie within it. No section has been read.
class Container {
 public:
  explicit Container(Bytes file);

  std::span<const SectionEntry> table() const { return table_; }
  /// These throw if the file lacks it.
  const SectionEntry& find(SectionKind kind) const;
  Bytes section(SectionKind kind) const;
  /// The same, after checking its hash.
  Bytes checked_section(SectionKind kind) const;
  /// Reads every section, known or not, and checks its hash.
  void check_all_sections() const;

 private:
  Bytes checked_content(const SectionEntry& entry) const;

  Bytes file_;
  std::vector<SectionEntry> table_;
};

}  // namespace plumb::artifact
