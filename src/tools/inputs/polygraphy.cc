#include "tools/inputs/polygraphy.h"

#include <yaml-cpp/binary.h>

#include <nlohmann/json.hpp>

#include "compiler/files/npy.h"
#include "compiler/files/text.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

NamedArrays arrays_in(const nlohmann::json& tensors) {
  NamedArrays arrays;
  for (const auto& [name, entry] : tensors.items()) {
    const nlohmann::json& array = entry.contains("values") ? entry.at("values") : entry;
    if (!array.contains("array"))
      fail(ErrorCode::InvalidArgument, "'{}' is no NumPy array; save the file without PyTorch tensors", name);
    const std::vector<unsigned char> file = YAML::DecodeBase64(array.at("array").get<std::string>());
    arrays.push_back({name, read_npy(std::as_bytes(std::span(file))).clone()});
  }
  return arrays;
}

}  // namespace

std::vector<PolygraphyRun> read_polygraphy(std::span<const std::byte> bytes) {
  std::vector<PolygraphyRun> runs;
  try {
    const nlohmann::json document = nlohmann::json::parse(join(read_lines(bytes), "\n"));
    if (document.is_array()) return {{"", arrays_in(document.at(0))}};
    for (const nlohmann::json& runner : document.at("lst"))
      runs.push_back({runner.at(0).get<std::string>(), arrays_in(runner.at(1).at(0).at("outputs"))});
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorCode::InvalidArgument, "it is not the whole of a file that Polygraphy saved: {}",
         std::string_view(error.what()).substr(0, 120));
  }
  if (runs.empty()) fail(ErrorCode::InvalidArgument, "Polygraphy saved no runner's results in it");
  return runs;
}

}  // namespace plumb
