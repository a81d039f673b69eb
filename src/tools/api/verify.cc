#include "plumb/verify.h"

#include "compiler/files/json.h"
#include "runtime/session/edge.h"
#include "tools/report/documents.h"
#include "tools/verify/verify.h"

namespace plumb {

Verification verify(const std::string& path, const VerifyOptions& options) {
  return guarded([&] {
    LoadOptions load = options.load;
    SessionOptions session = options.session;
    // The model and its sessions need the same plugins.
    if (load.plugins.empty()) load.plugins = session.plugins;
    if (session.plugins.empty()) session.plugins = load.plugins;
    const Subject subject = load_subject(path, options.against, load);
    const DefaultInputs inputs = options.inputs.empty() ? default_inputs(subject.model)
                                                        : DefaultInputs{subject.model.arrange_inputs(options.inputs)};
    const VerifyReport report = verify(subject, inputs.tensors, {session, inputs.are_random});
    return Verification{report.ok, report.findings, report.interface_changes, report.notes,
                        json_text(report::verify_json(report))};
  });
}

}  // namespace plumb
