#include "tools/verify/repro.h"

#include "compiler/exporters/onnx/onnx_exporter.h"
#include "compiler/files/folder.h"
#include "compiler/files/npz.h"
#include "compiler/files/text.h"
#include "plumb/version.h"
#include "runtime/core/check.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/overwrite_guard.h"
#include "runtime/session/self_test.h"

namespace plumb {
namespace {

constexpr std::string_view about_opening = "The step that gives ";

bool holds_earlier_repro(const std::string& folder) {
  const OverwriteGuard::Exemption own_file;
  const std::string about = folder + "/about.txt";
  return path_exists(about) && as_text(read_file(about).bytes).starts_with(about_opening);
}

std::string describe(const Fault& fault, const VerifyReport& report, const SessionOptions& options) {
  std::string text = format("{}'{}', from Plumb {}.\n\n", about_opening, escape_controls(fault.tensor()), version());
  for (const Finding& finding : report.findings) {
    if (finding.tensor == fault.tensor()) text += format("{}: {}\n", finding.kind, escape_controls(finding.message));
  }
  text += "\nexpected.npz is the right output of model.onnx for inputs.npz, and got.npz is the wrong one.\n\n";
  if (fault.backend.empty()) return text + "Repeat: plumb verify model.onnx -i inputs.npz --compare got.npz\n";
  const int device = fault.backend == report.backends.front().backend ? options.device : 0;
  std::string plugins;
  for (const std::string& path : options.plugins) plugins += " --plugin " + path;
  return text + format("Driver: {}\nRepeat: plumb verify model.onnx -i inputs.npz -b {}{}{}{}{}\n",
                       driver_identity(fault.backend, device, options.plugins), fault.backend, plugins,
                       device > 0 ? format(" --device {}", device) : "",
                       options.precision == Precision::Float16 ? " --precision fp16" : "",
                       options.isa.empty() ? "" : " --isa " + options.isa);
}

}  // namespace

void check_repro_folder(const std::string& folder) {
  const bool may_replace = holds_earlier_repro(folder);
  for (const char* name : {"model.onnx", "inputs.npz", "expected.npz", "got.npz", "about.txt"}) {
    const std::string path = format("{}/{}", folder, name);
    OverwriteGuard::check_writable(path);
    if (!may_replace && path_exists(path))
      fail(ErrorCode::InvalidArgument, "--repro would overwrite '{}'; name a new folder", path);
  }
}

void write_repro(const std::string& folder, const VerifyReport& report, const SessionOptions& options) {
  if (!report.fault) fail(ErrorCode::Internal, "there is no fault to write");
  const Fault& fault = *report.fault;
  const std::string model = export_onnx(fault.step);
  NamedArrays inputs;
  for (const TensorInfo& input : fault.step.signature.inputs)
    inputs.push_back({input.name, fault.inputs[inputs.size()]});
  check_repro_folder(folder);
  create_folder(folder);
  write_file(folder + "/model.onnx", model);
  write_npz(folder + "/inputs.npz", inputs);
  write_npz(folder + "/expected.npz", {{fault.tensor(), fault.wanted}});
  write_npz(folder + "/got.npz", {{fault.tensor(), fault.got}});
  write_file(folder + "/about.txt", describe(fault, report, options));
}

}  // namespace plumb
