#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <thread>

#include "compiler/files/folder.h"
#include "compiler/files/text.h"
#include "plumb/version.h"
#include "runtime/core/check.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/resident_memory.h"
#include "tools/command/console.h"
#include "tools/remote/board.h"
#include "tools/remote/remote.h"

namespace plumb::remote {
namespace {

namespace fs = std::filesystem;
using Clock = fs::file_time_type::clock;

/// A board's card is small.
constexpr uint64_t most_cached_bytes = uint64_t{1} << 30;
/// What was used since may belong to a run that is still going.
constexpr std::chrono::hours recently(1);

bool is_cached(const std::string& hash) {
  if (!path_exists(hash) || hash_name(map_file(hash).bytes) != hash) return false;
  // Not each time, since another run would take that for a change of the file.
  if (fs::last_write_time(hash) < Clock::now() - recently / 2) fs::last_write_time(hash, Clock::now());
  return true;
}

/// Removes what was used longest ago.
void trim_cache() {
  std::error_code gone;
  std::set<std::pair<fs::file_time_type, fs::path>, std::greater<>> by_use;
  for (const fs::directory_entry& entry : fs::directory_iterator("."))
    by_use.emplace(entry.last_write_time(gone), entry);
  uint64_t bytes = 0;
  for (const auto& [used, path] : by_use) {
    const bool is_file = fs::is_regular_file(path, gone);
    if (is_file) bytes += fs::file_size(path, gone);
    const bool is_spare =
        is_file ? bytes > most_cached_bytes && used < Clock::now() - recently : used < Clock::now() - 24 * recently;
    if (is_spare) fs::remove_all(path, gone);
  }
}

void fill_cache(Wire& wire, const std::vector<std::string>& places, const std::vector<std::string>& hashes) {
  std::set<std::string> seen;
  std::vector<std::string> lacking_places;
  std::vector<std::string> lacking_hashes;
  for (size_t i = 0; i < places.size(); ++i) {
    if (!seen.insert(hashes.at(i)).second || is_cached(hashes[i])) continue;
    lacking_places.push_back(places[i]);
    lacking_hashes.push_back(hashes[i]);
  }
  trim_cache();
  wire.send_list(lacking_places);
  for (size_t i = 0; i < lacking_hashes.size(); ++i) {
    const std::string content = wire.receive_text();
    if (hash_name(std::as_bytes(std::span(content))) != lacking_hashes[i])
      fail(ErrorCode::Io, "'{}' changed while it was being sent; try again", lacking_places[i].substr(1));
    write_file(lacking_hashes[i], content);
  }
}

/// Lays out the files below `root`, goes to the working folder, and returns the arguments.
std::vector<std::string> receive_job(Wire& wire, const fs::path& root) {
  const std::string working_place = wire.receive_text();
  for (const std::string& folder : wire.receive_list()) fs::create_directories(root / folder);
  const std::vector<std::string> places = wire.receive_list();
  const std::vector<std::string> hashes = wire.receive_list();
  std::vector<std::string> arguments = wire.receive_list();
  fill_cache(wire, places, hashes);
  for (size_t i = 0; i < places.size(); ++i) {
    fs::create_directories((root / places[i]).parent_path());
    fs::create_symlink(fs::absolute(hashes[i]), root / places[i]);
  }
  fs::current_path(root / working_place);
  return arguments;
}

void send_results(Wire& wire, const fs::path& root) {
  std::vector<std::string> places;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    if (fs::is_regular_file(entry.symlink_status())) places.push_back(entry.path().lexically_relative(root).string());
  }
  wire.send_list(places);
  for (const std::string& place : places) wire.send_text(as_text(map_file((root / place).string()).bytes));
}

}  // namespace

void serve(const std::string& scratch, const std::function<cli::Status(const std::vector<std::string>&)>& run) {
  const fs::path root = fs::absolute(scratch) / "root";
  const std::string printed = (fs::absolute(scratch) / "printed").string();
  const std::unique_ptr<Channel> channel = Channel::to_parent(printed);
  Wire wire(*channel);
  wire.send_text(version());
  const std::vector<std::string> arguments = receive_job(wire, root);
  forget_peak_rss();
  // The host sends nothing more, so this ends only when it has gone.
  std::thread([&host = *channel] {
    std::array<std::byte, 1> nothing{};
    host.receive_some(nothing);
    std::_Exit(2);
  }).detach();

  const cli::Status status = run(arguments);
  std::fflush(stdout);
  try {
    wire.send_number(static_cast<uint64_t>(status));
    wire.send_text(as_text(map_file(printed).bytes));
    send_results(wire, root);
  } catch (const std::exception& error) {
    cli::print_error(error.what());
    std::_Exit(2);
  }
  std::_Exit(0);
}

}  // namespace plumb::remote
