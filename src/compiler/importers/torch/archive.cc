#include "compiler/importers/torch/archive.h"

#include <map>

#include "compiler/files/zip_file.h"
#include "runtime/core/check.h"

namespace plumb::torch {

struct Archive::Members {
  zip::Archive archive;
  std::map<std::string, zip_stat_t> by_path;
};

Archive::Archive(std::span<const std::byte> bytes) : members_(std::make_unique<Members>()) {
  const zip::Description description{"the .pt2 archive", ErrorCode::InvalidModel};
  members_->archive = zip::open_archive(zip::memory_source(bytes), ZIP_RDONLY, description);
  for (const zip_stat_t& entry : zip::list_entries(members_->archive.get(), bytes.size(), description)) {
    const std::string_view name = entry.name;
    members_->by_path.emplace(name.substr(name.find('/') + 1), entry);
  }
}

Archive::~Archive() = default;

bool Archive::has(const std::string& path) const { return members_->by_path.contains(path); }

Tensor Archive::read(const std::string& path) const {
  const auto found = members_->by_path.find(path);
  require(found != members_->by_path.end(), "the archive lacks '{}'", path);
  Tensor bytes = Tensor::uninitialized(DType::UInt8, {static_cast<int64_t>(found->second.size)});
  try {
    const zip::Reader reader(members_->archive.get(), found->second, ErrorCode::InvalidModel);
    reader.read({bytes.bytes(), bytes.byte_size()});
    reader.finish();
  } catch (const Error& error) {
    rethrow_in(format("member '{}'", path), error);
  }
  return bytes;
}

std::vector<std::string> Archive::programs() const {
  constexpr std::string_view folder = "models/";
  constexpr std::string_view suffix = ".json";
  std::vector<std::string> names;
  for (const auto& member : members_->by_path) {
    const std::string& path = member.first;
    if (path.starts_with(folder) && path.ends_with(suffix)) {
      names.push_back(path.substr(folder.size(), path.size() - folder.size() - suffix.size()));
    }
  }
  return names;
}

}  // namespace plumb::torch
