// The part of the C API that reads source files.

#include "compiler/compress/compress.h"
#include "runtime/core/check.h"
#include "runtime/session/c/handles.h"

using namespace plumb::c;

namespace {

plumb::CompileOptions options_for_compile(const plumb_options* options) {
  if (options == nullptr) return {};
  plumb::CompileOptions compile{.load = options->load, .on_warning = options->session.on_warning};
  if (!options->weight_format.empty()) compile.weights = {plumb::parse_weight_format(options->weight_format)};
  return compile;
}

}  // namespace

plumb_status plumb_model_load(const char* path, const plumb_options* options, plumb_model** model,
                              plumb_error** error) {
  return make_handle(model, error, [&] {
    return plumb_model{plumb::load_model(non_null(path, "path"), options_for_compile(options).load)};
  });
}

plumb_status plumb_model_load_bytes(const void* bytes, size_t byte_size, const plumb_options* options,
                                    plumb_model** model, plumb_error** error) {
  return make_handle(model, error, [&] {
    const std::span<const std::byte> file = array_of(static_cast<const std::byte*>(bytes), byte_size, "bytes");
    return plumb_model{plumb::load_model_from_bytes(file, options_for_compile(options).load)};
  });
}

plumb_status plumb_compile(const char* const* sources, size_t source_count, const char* output,
                           const plumb_options* options, plumb_error** error) {
  return status_of(error, [&] {
    std::vector<std::string> paths;
    for (const char* source : array_of(sources, source_count, "sources")) {
      paths.emplace_back(non_null(source, "an entry of sources"));
    }
    if (options != nullptr && !options->keep_float.empty())
      plumb::fail(plumb::ErrorCode::InvalidArgument, "the option 'keep-float' is for plumb_compile_int8");
    plumb::compile(paths, non_null(output, "output"), options_for_compile(options));
  });
}

plumb_status plumb_compile_int8(const char* source, const char* output, const char* const* names, size_t input_count,
                                plumb_tensor* const* samples, size_t sample_count, double min_sqnr_db,
                                const plumb_options* options, plumb_error** error) {
  return status_of(error, [&] {
    const auto inputs = array_of(names, input_count, "names");
    const auto tensors = array_of(samples, input_count * sample_count, "samples");
    const auto read = [&](int64_t index) {
      return named_tensors(inputs, tensors.subspan(index * input_count, input_count));
    };
    plumb::CompileOptions compile = options_for_compile(options);
    compile.int8 = {.calibration = {static_cast<int64_t>(sample_count), read}, .min_sqnr_db = min_sqnr_db};
    if (options != nullptr) compile.int8->keep_float = options->keep_float;
    plumb::compile({non_null(source, "source")}, non_null(output, "output"), compile);
  });
}
