#include "cli/destinations.h"

#include <algorithm>

#include "compiler/paths.h"
#include "core/check.h"
#include "io/folder.h"

namespace plumb::cli {
namespace {

using Paths = std::vector<std::string>;

/// A file may be meant for such a folder, or for one above it.
bool creates_a_folder(const Options& options) {
  const Paths folders = {options.dump, options.repro, options.compile.output_folder,
                         options.output.ends_with('/') ? options.output : ""};
  return std::any_of(folders.begin(), folders.end(), [](const auto& it) { return !it.empty() && !is_folder(it); });
}

void refuse_overwriting(const std::string& path, const Paths& kept) {
  if (std::any_of(kept.begin(), kept.end(), [&](const std::string& it) { return is_same_file(path, it); }))
    fail(ErrorCode::InvalidArgument, "writing '{}' would overwrite a model's file; choose another name", path);
}

}  // namespace

void check_destinations(const Options& options) {
  Paths models = options.sources;
  models.insert(models.end(), {options.model, options.against, options.weights});
  for (const std::string& path : {options.trace, options.report}) {
    if (is_folder(path)) fail(ErrorCode::Io, "cannot write '{}': it is a folder", path);
    refuse_overwriting(path, models);
  }
  // `compile` may replace an artifact that it reads, and guards its other sources itself.
  refuse_overwriting(options.output, {options.weights});
  if (creates_a_folder(options)) return;
  for (const std::string& path : {options.trace, options.report, options.output}) {
    if (!is_folder(folder_of(path)))
      fail(ErrorCode::Io, "cannot write '{}': there is no folder '{}'", path, folder_of(path));
  }
}

}  // namespace plumb::cli
