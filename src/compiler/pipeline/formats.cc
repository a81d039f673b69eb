#include "compiler/pipeline/formats.h"

#include <array>

#include "compiler/importers/caffe/caffe_importer.h"
#include "compiler/importers/onnx/onnx_importer.h"
#include "compiler/importers/tflite/tflite_importer.h"
#include "compiler/importers/torch/torch_importer.h"
#include "compiler/pipeline/caffe_files.h"
#include "compiler/pipeline/foreign_files.h"
#include "compiler/pipeline/paths.h"
#include "runtime/artifact/container.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

#ifdef PLUMB_WITHOUT_IMPORTERS

constexpr std::array<SourceFormat, 0> source_formats;

#else

Imported import_onnx_file(const SharedBytes& file, const std::string& path, const ImportOptions& options) {
  return import_onnx(file, path, options);
}

Imported import_pt2_file(const SharedBytes& file, const std::string& /*path*/, const ImportOptions& options) {
  return import_pt2(file.bytes, options);
}

Imported import_tflite_file(const SharedBytes& file, const std::string& /*path*/, const ImportOptions& options) {
  return import_tflite(file, options);
}

/// A new importer is one more row here, and one less in foreign_files.cc.
constexpr auto source_formats = std::to_array<SourceFormat>({
    {"tflite", looks_like_tflite, import_tflite_file, tflite_model_names, import_tflite},
    {"onnx", looks_like_onnx, import_onnx_file},
    {"pt2", looks_like_pt2, import_pt2_file},
    {"caffe", looks_like_prototxt, import_caffe_files},
});

#endif

}  // namespace

bool is_artifact_file(const ModelSource& source) {
  if (source.is_in_memory) return artifact::has_magic(source.bytes);
  const FileReader file(source.path);
  return artifact::has_magic(file.read(0, std::min(file.size(), artifact::magic.size())).bytes);
}

ModelFile::ModelFile(const ModelSource& source, bool mapped) : path_(source.path), content_{source.bytes, nullptr} {
  if (mapped && source.is_in_memory) fail(ErrorCode::InvalidArgument, "mmap is for files, not for a model in memory");
  if (is_artifact_file(source)) {
    artifact_ = std::make_unique<ArtifactReader>(source.is_in_memory ? ArtifactReader::checked(content_)
                                                 : mapped            ? ArtifactReader(map_file(path_))
                                                                     : ArtifactReader::read(FileReader(path_)));
    return;
  }
  if (source_formats.empty()) {
    fail(ErrorCode::Unsupported,
         "it is no .plumb file, and this build reads no others; make one with `plumb compile` on another machine");
  }
  if (!source.is_in_memory) content_ = mapped ? map_file(path_) : read_file(path_);
  // A protobuf has no magic, so the files that have one are ruled out first.
  refuse_foreign_content(content_.bytes);
  for (const SourceFormat& candidate : source_formats) {
    if (!candidate.recognizes(content_.bytes)) continue;
    source_ = &candidate;
    return;
  }
  refuse_foreign_extension(path_);
  fail(ErrorCode::InvalidModel,
       "it is neither an ONNX, TFLite, Caffe or .pt2 model nor a .plumb file, or its first bytes are damaged");
}

std::vector<std::string> ModelFile::model_names() const {
  return source_->model_names == nullptr ? std::vector<std::string>() : source_->model_names(content_.bytes);
}

Imported ModelFile::import(const ImportOptions& options, const std::string& name) const {
  // Without an owner an importer copies, so that no small constant keeps the whole file alive.
  const SharedBytes lent{content_.bytes, nullptr};
  try {
    if (!name.empty()) return source_->import_named(lent, options, name);
    return source_->import(lent, path_, options);
  } catch (const Error& error) {
    // Another tool's file may begin like a source file by chance.
    if (error.code() == ErrorCode::InvalidModel) refuse_foreign_extension(path_);
    throw;
  }
}

}  // namespace plumb
