// The part of the C API that reads source files.

#include "api/c/handles.h"

using namespace plumb::c;

plumb_status plumb_model_load(const char* path, const plumb_options* options, plumb_model** model,
                              plumb_error** error) {
  return make_handle(model, error, [&] {
    const plumb::LoadOptions load = options != nullptr ? options->load : plumb::LoadOptions();
    return plumb_model{plumb::load_model(non_null(path, "path"), load)};
  });
}

plumb_status plumb_compile(const char* const* sources, size_t source_count, const char* output,
                           const plumb_options* options, plumb_error** error) {
  return status_of(error, [&] {
    std::vector<std::string> paths;
    for (const char* source : array_of(sources, source_count, "sources")) {
      paths.emplace_back(non_null(source, "an entry of sources"));
    }
    plumb::CompileOptions compile;
    if (options != nullptr) compile = {.load = options->load, .on_warning = options->session.on_warning};
    plumb::compile(paths, non_null(output, "output"), compile);
  });
}
