// The file is a hash of all that follows, the identity, and then keys and values. Each text comes after its length.

#include "runtime/backends/gpu/pipeline_cache.h"

#include <cstring>
#include <optional>
#include <utility>

#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/overwrite_guard.h"

namespace plumb::gpu {
namespace {

uint64_t hash_of(std::string_view text) { return hash_bytes(std::as_bytes(std::span(text))); }

std::string bytes_of(uint64_t number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }
std::string with_length(const std::string& text) { return bytes_of(text.size()) + text; }

std::optional<uint64_t> take_number(std::string_view& rest) {
  uint64_t number = 0;
  if (rest.size() < sizeof number) return std::nullopt;
  std::memcpy(&number, rest.data(), sizeof number);
  rest.remove_prefix(sizeof number);
  return number;
}

std::optional<std::string> take_text(std::string_view& rest) {
  const std::optional<uint64_t> length = take_number(rest);
  if (!length || *length > rest.size()) return std::nullopt;
  return std::string(std::exchange(rest, rest.substr(*length)).substr(0, *length));
}

std::string_view find_in(const std::map<std::string, std::string>& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? std::string_view() : found->second;
}

}  // namespace

PipelineCache::PipelineCache(std::string path, std::string identity, Warn warn)
    : path_(std::move(path)), identity_(std::move(identity)), warn_(std::move(warn)) {
  const std::string_view fault = read();
  changed_ = !fault.empty();
  if (changed_ && warn_) warn_(format("the pipeline cache '{}' is {}, and is rebuilt", path_, fault));
  // At once, so that no other session repeats the warning.
  save();
}

std::string PipelineCache::path_in(std::string folder, std::string_view api, std::string_view device) {
  if (folder.empty()) folder = cache_folder();
  return folder.empty() ? "" : format("{}/{}-{:016x}.cache", folder, api, hash_of(device));
}

std::string_view PipelineCache::read() {
  if (!is_kept() || !file_exists(path_)) return {};
  SharedBytes file;
  try {
    const OverwriteGuard::Exemption own_cache;
    file = read_file(path_);
  } catch (const Error&) {
    return "unreadable";
  }
  return parse(file.bytes, entries_);
}

std::string_view PipelineCache::parse(std::span<const std::byte> bytes, Entries& entries) const {
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::optional<uint64_t> hash = take_number(rest);
  if (hash != hash_of(rest)) return "damaged";
  if (take_text(rest) != identity_) return "stale (made for another device, driver or version of Plumb)";
  while (!rest.empty()) {
    const std::optional<std::string> key = take_text(rest);
    std::optional<std::string> value = take_text(rest);
    if (!key || !value) return "damaged";
    entries.try_emplace(*key, std::move(*value));
  }
  return {};
}

std::string_view PipelineCache::find(const std::string& key) const { return find_in(entries_, key); }
std::string_view PipelineCache::find_embedded(const std::string& key) const { return find_in(embedded_, key); }

void PipelineCache::put(const std::string& key, std::string bytes) {
  if (find(key) == bytes) return;
  entries_[key] = std::move(bytes);
  changed_ = true;
}

std::string PipelineCache::serialized() const {
  std::string body = with_length(identity_);
  for (const auto& [key, value] : entries_) body += with_length(key) + with_length(value);
  return bytes_of(hash_of(body)) + body;
}

void PipelineCache::save() {
  if (!is_kept() || !std::exchange(changed_, false)) return;
  // Another process may have added entries.
  read();
  try {
    make_parent_folders(path_);
    write_file(path_, serialized());
  } catch (const Error& error) {
    if (warn_)
      warn_(format("the pipeline cache is not kept ({}); set PLUMB_CACHE_DIR to a writable folder", error.what()));
    path_.clear();
  }
}

}  // namespace plumb::gpu
