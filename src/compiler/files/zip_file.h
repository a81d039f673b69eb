#pragma once

#include <zip.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plumb/error.h"

/// libzip, with owning handles and Plumb's errors.
namespace plumb::zip {

template <auto Free>
struct FreeWith {
  void operator()(auto* pointer) const { Free(pointer); }
};
using Archive = std::unique_ptr<zip_t, FreeWith<zip_discard>>;
using Source = std::unique_ptr<zip_source_t, FreeWith<zip_source_free>>;

/// How errors speak of an archive.
struct Description {
  std::string_view name;
  ErrorCode code;
};

/// Entries that are held whole count against the limit on memory.
enum class Use { Held, Streamed };

Source memory_source(std::span<const std::byte> bytes);
Source file_source(const std::string& path);
Archive open_archive(const Source& source, int flags, const Description& description);
/// The files, whose sizes are within the limits and possible for an archive of that size.
std::vector<zip_stat_t> list_entries(zip_t* archive, uint64_t archive_size, const Description& description,
                                     Use use = Use::Held);

/// Reads one entry from start to end.
class Reader {
 public:
  Reader(zip_t* archive, const zip_stat_t& entry, ErrorCode code);

  void read(std::span<std::byte> into) const;
  /// Checks that nothing is left, and that the checksum holds.
  void finish() const;

 private:
  void expect_intact(bool intact) const;

  std::unique_ptr<zip_file_t, FreeWith<zip_fclose>> file_;
  ErrorCode code_;
};

}  // namespace plumb::zip
