#include "tools/cli/destinations.h"

#include <algorithm>

#include "compiler/files/folder.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/platform/overwrite_guard.h"
#include "tools/command/setup.h"
#include "tools/verify/repro.h"

namespace plumb::cli {
namespace {

using Paths = std::vector<std::string>;

/// A file may be meant for such a folder, or for one above it.
bool creates_a_folder(const Options& options) {
  const Paths folders = {options.dump, options.repro, options.compile.output_folder,
                         names_a_folder(options.output) ? options.output : ""};
  return std::any_of(folders.begin(), folders.end(), [](const auto& it) { return !it.empty() && !is_folder(it); });
}

void protect_inputs(const Options& options) {
  const Paths singles = {options.model, options.against, options.weights, options.labels, options.compare};
  const Paths arm_nn = parse_names({options.arm_nn.input_files, options.arm_nn.compared_files});
  for (const Paths& paths : {singles, arm_nn, options.sources, options.plugins}) {
    for (const std::string& path : paths) OverwriteGuard::protect(path);
  }
  for (const Paths& specs : {options.inputs, options.compile.calibration, options.compile.validation}) {
    for (const std::string& spec : specs) {
      // Only the model can tell where NAME=FILE splits.
      OverwriteGuard::protect(spec);
      for (size_t equals = spec.find('='); equals != std::string::npos; equals = spec.find('=', equals + 1))
        OverwriteGuard::protect(spec.substr(equals + 1));
    }
  }
}

void refuse_overwriting(const Paths& files) {
  for (auto file = files.begin(); file != files.end(); ++file) {
    OverwriteGuard::check_writable(*file);
    if (std::any_of(files.begin(), file, [&](const std::string& earlier) { return is_same_place(earlier, *file); }))
      fail(ErrorCode::InvalidArgument, "'{}' is named for two results; give each its own file", *file);
  }
}

}  // namespace

void check_destinations(const Options& options) {
  Paths files = parse_names({options.arm_nn.output_files});
  files.insert(files.end(), {options.trace, options.report, options.compile.encodings});
  for (const std::string& path : files) {
    if (is_folder(path)) fail(ErrorCode::Io, "cannot write '{}': it is a folder", path);
  }
  files.push_back(options.output);
  for (const std::string& path : creates_a_folder(options) ? Paths() : files) {
    if (!is_folder(folder_of(path)))
      fail(ErrorCode::Io, "cannot write '{}': there is no folder '{}'", path, folder_of(path));
  }
  files.push_back(options.self_test_record);
  protect_inputs(options);
  refuse_overwriting(files);
  if (!options.repro.empty()) check_repro_folder(options.repro);
}

}  // namespace plumb::cli
