#include "runtime/artifact/container.h"

#include <algorithm>
#include <cstring>

#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"

namespace plumb::artifact {
namespace {

bool is_known(SectionKind kind) { return kind >= SectionKind::Graph && kind <= SectionKind::Blob; }

std::string section_name(SectionKind kind) {
  if (!is_known(kind)) return format("section of kind {}", static_cast<uint32_t>(kind));
  if (kind == SectionKind::Blob) return "section for a backend";
  return kind == SectionKind::Graph ? "graph section" : "weights section";
}

Header read_header(Bytes file) {
  require(has_magic(file), "it is not a .plumb file; `plumb compile` makes one from a source model");
  require(file.size() >= sizeof(Header), "the file is truncated: it ends within its header");
  Header header;
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version > format_version) {
    fail(ErrorCode::Unsupported,
         "it has format version {}, and this Plumb reads up to version {}; update Plumb, or compile the model again",
         header.version, format_version);
  }
  require(header.version > 0 && header.section_count <= most_sections, "the file is damaged: its header is not valid");
  require(header.file_size <= file.size(), "the file is truncated: it has {} of {} bytes", file.size(),
          header.file_size);
  return header;
}

void check_entry(const SectionEntry& entry, uint64_t earliest_offset, uint64_t file_size) {
  require(entry.offset % alignment == 0 && earliest_offset <= entry.offset && entry.offset <= file_size &&
              entry.size <= file_size - entry.offset,
          "the file is damaged: its {} is out of place", section_name(entry.kind));
  if (!is_known(entry.kind) && (entry.flags & SectionEntry::required) != 0) {
    fail(ErrorCode::Unsupported, "it needs a {}, which this Plumb does not know; update Plumb",
         section_name(entry.kind));
  }
}

}  // namespace

Bytes padding_after(uint64_t size) {
  static constexpr std::array<std::byte, alignment> zeros{};
  return Bytes(zeros).first((alignment - size % alignment) % alignment);
}

Pieces lay_out_file(std::span<const NewSection> sections, std::vector<std::byte>& front) {
  if (sections.size() > most_sections) {
    fail(ErrorCode::LimitExceeded, "the artifact would be past the limit of {} sections", most_sections);
  }
  front.resize(sizeof(Header) + sections.size() * sizeof(SectionEntry));
  Pieces file = {front};
  std::vector<SectionEntry> table;
  uint64_t size = front.size();
  for (const NewSection& section : sections) {
    size += file.emplace_back(padding_after(size)).size();
    const uint64_t offset = size;
    for (const Bytes piece : section.content) size += file.emplace_back(piece).size();
    table.push_back({section.kind, section.flags, offset, size - offset, hash_pieces(section.content)});
  }
  const Bytes table_bytes = std::as_bytes(std::span(table));
  const Header header{
      .section_count = static_cast<uint32_t>(table.size()), .file_size = size, .table_hash = hash_bytes(table_bytes)};
  std::memcpy(front.data(), &header, sizeof header);
  std::copy(table_bytes.begin(), table_bytes.end(), front.begin() + sizeof header);
  return file;
}

bool has_magic(Bytes file) {
  return file.size() >= magic.size() && std::memcmp(file.data(), magic.data(), magic.size()) == 0;
}

void check_hash(const SectionEntry& entry, uint64_t hash) {
  require(hash == entry.hash, "the file is damaged: its {} fails its hash; copy or compile it again",
          section_name(entry.kind));
}

Container::Container(Bytes file) : file_(file) {
  const Header header = read_header(file);
  uint64_t end = sizeof header + header.section_count * sizeof(SectionEntry);
  require(end <= header.file_size, "the file is damaged: its section table is cut short");
  const Bytes table_bytes = file.first(end).subspan(sizeof header);
  require(hash_bytes(table_bytes) == header.table_hash, "the file is damaged: its section table fails its hash");
  table_.resize(header.section_count);
  std::copy(table_bytes.begin(), table_bytes.end(), std::as_writable_bytes(std::span(table_)).begin());
  for (const SectionEntry& entry : table_) {
    check_entry(entry, end, header.file_size);
    end = entry.offset + entry.size;
  }
}

Bytes Container::section(SectionKind kind) const {
  const SectionEntry& entry = find(kind);
  return file_.subspan(entry.offset, entry.size);
}

Bytes Container::checked_section(SectionKind kind) const { return checked_content(find(kind)); }

void Container::check_all_sections() const {
  for (const SectionEntry& entry : table_) checked_content(entry);
}

const SectionEntry& Container::find(SectionKind kind) const {
  const auto found =
      std::find_if(table_.begin(), table_.end(), [&](const SectionEntry& entry) { return entry.kind == kind; });
  require(found != table_.end(), "the file is damaged: it has no {}", section_name(kind));
  return *found;
}

Bytes Container::checked_content(const SectionEntry& entry) const {
  const Bytes content = file_.subspan(entry.offset, entry.size);
  check_hash(entry, hash_bytes(content));
  return content;
}

}  // namespace plumb::artifact
