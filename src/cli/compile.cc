#include "cli/console.h"
#include "cli/describe.h"
#include "cli/setup.h"

namespace plumb::cli {

Status compile_command(const Options& options) {
  const FileInfo file = compile(options.sources, options.output,
                                {.load = narrowing_load_options(options, options.sources.front()),
                                 .self_test_inputs = self_test_reader(options)});
  if (options.json) {
    Json document = file_json(file);
    document.add("output", options.output);
    print_json(document);
    return Status::Success;
  }
  for (const ModelInfo& model : file.models) {
    print("model {}", model.name);
    print_interface(model);
  }
  print("wrote {}", options.output);
  return Status::Success;
}

}  // namespace plumb::cli
