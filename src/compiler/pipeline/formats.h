#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/importers/import.h"
#include "compiler/pipeline/model_source.h"
#include "runtime/artifact/reader.h"
#include "runtime/platform/mapped_file.h"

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

/// By its first bytes.
bool is_artifact_file(const ModelSource& source);

/// A file of a kind that Plumb reads. The caller puts the file's name in errors.
class ModelFile {
 public:
  /// Throws for any other file, and says what it is. `mapped` is `LoadOptions::mmap`.
  explicit ModelFile(const ModelSource& source, bool mapped = false);

  const std::string& path() const { return path_; }
  bool is_artifact() const { return source_ == nullptr; }
  std::string_view format() const { return is_artifact() ? "plumb" : source_->name; }

  /// Whether a fixed input may be given another size, as the format's own runtime allows.
  bool resizes_inputs() const { return format() == "tflite" || format() == "caffe"; }

  /// For an artifact only.
  const ArtifactReader& artifact() const { return *artifact_; }

  // For a source file only.

  std::span<const std::byte> content() const { return content_.bytes; }
  /// Empty unless it holds several models, of which `import` then takes one by name.
  std::vector<std::string> model_names() const;
  /// The result has its own copy of every weight.
  Imported import(const ImportOptions& options, const std::string& name = {}) const;
  /// After the last import, so that the file does not stay in memory beside the weights and their packed forms.
  void free_content() { content_ = {}; }

 private:
  std::string path_;
  SharedBytes content_;
  const SourceFormat* source_ = nullptr;
  std::unique_ptr<const ArtifactReader> artifact_;
};

}  // namespace plumb
