#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/mapped_file.h"
#include "importers/import.h"

namespace plumb {

/// A kind of file that Plumb imports.
struct SourceFormat {
  std::string_view name;
  bool (*recognizes)(std::span<const std::byte> bytes);
  Imported (*import)(const SharedBytes& file, const std::string& path, const ImportOptions& options);
  /// For a format whose files may hold several models. A file of one model has no names.
  std::vector<std::string> (*model_names)(std::span<const std::byte> bytes) = nullptr;
  Imported (*import_named)(const SharedBytes& file, const ImportOptions& options, const std::string& name) = nullptr;
};

/// A mapped file of a kind that Plumb reads. The caller puts the file's name in errors.
class ModelFile {
 public:
  /// Throws for any other file, and says what it is.
  explicit ModelFile(std::string path);

  const std::string& path() const { return path_; }
  const SharedBytes& content() const { return content_; }
  bool is_artifact() const { return source_ == nullptr; }
  std::string_view format() const { return is_artifact() ? "plumb" : source_->name; }

  /// For a source file only. The names are empty unless it holds several models, of which `name` then picks one.
  std::vector<std::string> model_names() const;
  Imported import(const ImportOptions& options, const std::string& name = {}) const;
  /// Gives back the memory of the pages read so far. The content stays valid.
  void release_pages() const;

 private:
  std::string path_;
  SharedBytes content_;
  const SourceFormat* source_ = nullptr;
};

}  // namespace plumb
