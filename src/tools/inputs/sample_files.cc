#include "tools/inputs/sample_files.h"

#include "compiler/files/folder.h"
#include "compiler/files/image.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "tools/inputs/input_list.h"
#include "tools/inputs/test_data.h"

namespace plumb {
namespace {

using Paths = std::vector<std::string>;

bool is_binary_sample(const std::string& path) {
  if (has_binary_extension(path)) return true;
  if (has_other_picture_extension(path)) {
    fail(ErrorCode::InvalidArgument, "'{}' is not a {} picture; convert it, or move it out of the folder", path,
         picture_formats);
  }
  const FileKind kind = recognize_file(path);
  return kind == FileKind::Image || kind == FileKind::Npy;
}

/// Text files count only where there is nothing else, since notes and class lists often lie beside the samples.
SampleFiles folder_files(const InputSource& folder, const std::string& labels_file) {
  Paths binary;
  Paths text;
  Paths others;
  for (const std::string& path : list_files(folder.path)) {
    if (is_same_file(path, labels_file)) continue;
    const bool is_text = extension_of(path) == ".txt" || extension_of(path) == ".csv";
    (is_text ? text : is_binary_sample(path) ? binary : others).push_back(path);
  }
  if (binary.empty() && text.empty()) {
    fail(ErrorCode::InvalidArgument, "the folder '{}' holds no images and no .npy, .npz, .pb, .raw, .bin or .txt files",
         folder.path);
  }
  SampleFiles files;
  for (const std::string& path : binary.empty() ? text : binary) files.runs.push_back({{folder.name, path}});
  if (!binary.empty()) others.insert(others.end(), text.begin(), text.end());
  for (const std::string& path : others) files.skipped.push_back(file_name_of(path));
  for (const std::string& path : list_folders(folder.path)) files.skipped.push_back(file_name_of(path) + "/");
  return files;
}

SampleFiles listed_files(const InputSource& list, Signature signature) {
  if (list.name) std::erase_if(signature.inputs, [&](const TensorInfo& input) { return !input.is_called(*list.name); });
  SampleFiles files{read_input_list(list.path, signature).runs};
  for (std::vector<InputSource>& run : files.runs) run[0].name = list.name ? list.name : run[0].name;
  return files;
}

}  // namespace

SampleFiles list_sample_files(const InputSource& source, const Signature& signature, const std::string& labels_file) {
  if (!is_folder(source.path)) return listed_files(source, signature);
  SampleFiles files;
  Paths data_sets = run_folders(source.path);
  if (data_sets.empty()) data_sets = {source.path};
  for (const std::string& folder : data_sets) {
    std::vector<InputSource> run = test_data_inputs(folder, signature);
    if (!run.empty() && !source.name) files.runs.push_back(std::move(run));
  }
  return files.runs.empty() ? folder_files(source, labels_file) : files;
}

}  // namespace plumb
