#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/platform/mapped_file.h"
#include "tools/command/options.h"

namespace plumb::remote {

/// A command line as the board gets it, with all that it reads. The board lays the files out as they lie here, so its
/// messages name them much as the user did.
struct Job {
  std::string working_place;
  std::set<std::string> folders;
  /// By place. Files on the disk are read again when they are sent.
  std::map<std::string, std::function<SharedBytes()>> files;
  std::vector<std::string> arguments;
  /// From the place of each file or folder that the command may write to its path here.
  std::map<std::string, std::string> destinations;

  /// Nothing for a place that no flag names.
  std::optional<std::string> path_of_result(const std::string& place) const;
};

/// It compiles a source model here, so the board needs no importers.
Job make_job(const cli::Invocation& invocation);

}  // namespace plumb::remote
