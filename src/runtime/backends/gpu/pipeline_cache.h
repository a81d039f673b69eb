#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace plumb::gpu {

using Warn = std::function<void(const std::string& message)>;

/// A driver's compiled pipelines, kept in one file for each device. Drivers trust what they are given, so nothing
/// reaches them unless its hash, the driver and the kernels all match.
class PipelineCache {
 public:
  /// Reads the file if there is one. `identity` names the driver and the kernels. An empty `path` keeps no file.
  PipelineCache(std::string path, std::string identity, Warn warn);

  /// The file for a device, in `folder` or else in `cache_folder()`. Empty if there is neither.
  static std::string path_in(std::string folder, std::string_view api, std::string_view device);

  bool is_kept() const { return !path_.empty(); }
  /// Empty if there is no such entry.
  std::string_view find(const std::string& key) const;
  /// The same among the entries that an artifact brought.
  std::string_view find_embedded(const std::string& key) const;
  void put(const std::string& key, std::string bytes);
  /// Writes the file if an entry has changed. Failing to is only a warning.
  void save();

  /// The content of the file, which is also what an artifact embeds.
  std::string serialized() const;
  /// Takes what an artifact embeds. Returns what is wrong with it, if anything.
  std::string_view embed(std::span<const std::byte> bytes) { return parse(bytes, embedded_); }

 private:
  using Entries = std::map<std::string, std::string>;

  std::string_view parse(std::span<const std::byte> bytes, Entries& entries) const;
  /// Adds the file's entries to those at hand. Returns what is wrong with it, if anything.
  std::string_view read();

  std::string path_;
  std::string identity_;
  Warn warn_;
  Entries entries_;
  Entries embedded_;
  bool changed_ = false;
};

}  // namespace plumb::gpu
