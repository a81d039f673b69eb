#include "compiler/files/json.h"
#include "plumb/verify.h"
#include "runtime/session/c/handles.h"

struct plumb_report {
  plumb::Verification result;
};

using namespace plumb::c;

plumb_status plumb_verify(const char* path, const char* against, const char* const* names, plumb_tensor* const* inputs,
                          size_t input_count, const plumb_options* options, plumb_report** report,
                          plumb_error** error) {
  return make_handle(report, error, [&] {
    plumb::VerifyOptions how = {
        against != nullptr ? against : "",
        named_tensors(array_of(names, input_count, "names"), array_of(inputs, input_count, "inputs"))};
    if (options != nullptr) {
      how.load = options->load;
      how.session = options->session;
      if (!options->names_backends) how.session.backends.clear();
    }
    return plumb_report{plumb::verify(non_null(path, "path"), how)};
  });
}

int32_t plumb_report_ok(const plumb_report* report) { return report != nullptr && report->result.ok ? 1 : 0; }

const char* plumb_report_json(const plumb_report* report) {
  return report != nullptr ? report->result.json.c_str() : nullptr;
}

void plumb_report_free(plumb_report* report) { delete report; }
