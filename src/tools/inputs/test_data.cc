#include "tools/inputs/test_data.h"

#include "compiler/files/folder.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb {

std::vector<std::string> run_folders(const std::string& folder) {
  std::vector<std::string> found;
  for (const std::string& path : list_folders(folder)) {
    const std::string name = lowercase(file_name_of(path));
    const std::string prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
    if (prefix != name && (prefix == "test_data_set_" || prefix == "result_")) found.push_back(path);
  }
  return found;
}

std::vector<InputSource> test_data_inputs(const std::string& folder, const Signature& signature) {
  std::vector<InputSource> sources;
  // A folder of samples for one input may number its files in the same way.
  const bool is_data_set = lowercase(folder).find("test_data_set_") != std::string::npos ||
                           path_exists(folder + "/output_0.pb") || signature.inputs.size() > 1;
  for (size_t i = 0; is_data_set && i < signature.inputs.size(); ++i) {
    const std::string path = format("{}/input_{}.pb", folder, i);
    if (path_exists(path)) sources.push_back({signature.inputs[i].name, path});
  }
  return sources;
}

}  // namespace plumb
