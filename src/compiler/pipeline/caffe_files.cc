#include "compiler/pipeline/caffe_files.h"

#include <algorithm>
#include <filesystem>

#include "compiler/files/text.h"
#include "compiler/files/utf8_path.h"
#include "compiler/importers/caffe/caffe_importer.h"
#include "compiler/pipeline/foreign_files.h"
#include "compiler/pipeline/paths.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/platform/file_reader.h"

namespace plumb {
namespace {

/// The .caffemodel files beside a prototxt, or just the one that shares its stem.
std::vector<std::string> weights_beside(const std::string& prototxt) {
  std::vector<std::string> found;
  if (prototxt.empty()) return found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(to_path(folder_of(prototxt)), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string path = text_of(entry->path());
    // macOS leaves a hidden twin of each file on other systems' disks.
    if (extension_of(path) != ".caffemodel" || file_name_of(path).starts_with("._")) continue;
    if (stem_of(path) == stem_of(prototxt)) return {path};
    found.push_back(path);
  }
  std::sort(found.begin(), found.end());
  return found;
}

caffe::Weights read_weights_file(const std::string& path, std::span<const std::byte> bytes) {
  try {
    if (as_text(bytes).starts_with("\x89HDF")) {
      fail(ErrorCode::Unsupported, "HDF5 snapshots are not supported; load it in Caffe and save it with net.save()");
    }
    if (!caffe::looks_like_weights(bytes)) {
      refuse_foreign_content(bytes);
      fail(ErrorCode::InvalidModel, "it is not a .caffemodel, or its first bytes are damaged");
    }
    caffe::Weights weights = caffe::read_weights(bytes);
    weights.if_missing = format("'{}' has none for a layer of that name", path);
    return weights;
  } catch (const Error& error) {
    rethrow_in(format("weights '{}'", path), error);
  }
}

}  // namespace

Imported import_caffe_files(const SharedBytes& prototxt, const std::string& path, const ImportOptions& options) {
  const std::vector<std::string> found = options.weights.empty() ? weights_beside(path) : std::vector{options.weights};
  if (found.size() != 1) {
    // A network may need no weights at all.
    const std::string problem =
        found.empty() ? "no .caffemodel lies beside the prototxt"
                      : format("several .caffemodel files lie beside the prototxt ({})", quoted_list(found));
    return import_caffe(prototxt.bytes, {{}, problem + "; name one with --weights FILE"}, options);
  }
  const SharedBytes file = read_file(found[0]);
  Imported imported = import_caffe(prototxt.bytes, read_weights_file(found[0], file.bytes), options);
  imported.network.provenance.options = {{"weights", file_name_of(found[0])},
                                         {"weights_hash", fingerprint(file.bytes)}};
  return imported;
}

}  // namespace plumb
