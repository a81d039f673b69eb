#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plumb/int8_report.h"

namespace plumb {

/// How a model was made.
struct Provenance {
  std::string source_file;  ///< Without its folder, so that the same source gives the same artifact anywhere.
  std::string source_format;
  std::string source_hash;  ///< "xxh3-128:" and hexadecimal digits.
  std::string plumb_version;
  std::vector<std::pair<std::string, std::string>> options;
  /// Present if Plumb quantised the model.
  std::optional<Int8Report> int8;

  bool operator==(const Provenance&) const = default;
};

}  // namespace plumb
