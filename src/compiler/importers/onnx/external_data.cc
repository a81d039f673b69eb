#include "compiler/importers/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "compiler/files/utf8_path.h"
#include "runtime/core/check.h"

namespace plumb::onnx {
namespace {

namespace fs = std::filesystem;

uint64_t number(const ExternalData::Entries& entries, std::string_view key, uint64_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string_view text = entry->second;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  require(error == std::errc() && end == text.data() + text.size(), "the external data's {} '{}' is not a size", key,
          text);
  return value;
}

bool contains(const fs::path& folder, const fs::path& path) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace

ExternalData::ExternalData(const std::string& model_path) {
  if (model_path.empty()) return;
  const fs::path model = to_path(model_path);
  folder_ = text_of(model.has_parent_path() ? model.parent_path() : ".");
  std::error_code error;
  const fs::path target_folder = fs::canonical(model, error).parent_path();
  if (fs::is_symlink(model, error)) target_folder_ = text_of(target_folder);
}

const FileReader& ExternalData::file(std::string_view location) {
  if (file_ && location == location_) return *file_;
  const fs::path relative = to_path(location).lexically_normal();
  require(!location.empty() && location.find('\0') == std::string_view::npos,
          "the external data has no valid location");
  require(relative.is_relative() && *relative.begin() != "..",
          "the external data '{}' lies outside the model's folder; move it beside the model", location);

  if (folder_.empty()) {
    fail(ErrorCode::Io, "a model in memory has no folder for its external data '{}'; load it from its file", location);
  }
  std::error_code error;
  const fs::path folder = fs::canonical(to_path(folder_), error);
  const fs::path path = error ? fs::path() : fs::canonical(folder / relative, error);
  if (error) {
    fail(ErrorCode::Io, "cannot read the external data '{}': {}; it belongs beside the model", location,
         error.message());
  }
  // A model that is itself a link, as in Hugging Face's cache, may have its data linked to the same place.
  const bool is_beside_target = !target_folder_.empty() && path.parent_path() == to_path(target_folder_);
  require(contains(folder, path) || is_beside_target,
          "the external data '{}' is a link that leads outside the model's folder; copy it beside the model", location);
  file_ = std::make_unique<FileReader>(text_of(path));
  location_ = location;
  return *file_;
}

SharedBytes ExternalData::read(const Entries& entries, size_t size) {
  const auto location = entries.find("location");
  require(location != entries.end(), "the external data has no location");
  const FileReader& whole = file(location->second);
  const uint64_t offset = number(entries, "offset", 0);
  const uint64_t length = number(entries, "length", size);
  require(length == size, "the external data is {} bytes long, but the tensor takes {}", length, size);
  require(offset <= whole.size() && size <= whole.size() - offset,
          "the external data '{}' is truncated: it has {} bytes, but the tensor takes {} from offset {}",
          location->second, whole.size(), size, offset);
  return whole.read(offset, size);
}

}  // namespace plumb::onnx
