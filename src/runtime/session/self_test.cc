#include "runtime/session/self_test.h"

#include <algorithm>
#include <cmath>

#include "plumb/version.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/overwrite_guard.h"
#include "runtime/session/backends.h"
#include "runtime/session/inputs.h"
#include "runtime/session/model_access.h"
#include "runtime/session/session_access.h"

namespace plumb {
namespace {

// Shares of an output's largest magnitude. They allow for the rounding of a whole model, not of one step.
constexpr double float32_tolerance = 1e-3;
constexpr double low_precision_tolerance = 5e-2;

bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

bool computes_in_few_bits(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    for (const ValueId output : node.outputs) {
      const DType dtype = graph.type(output).dtype;
      if (is_byte(dtype) || dtype == DType::Float16 || dtype == DType::BFloat16) return true;
    }
  }
  return false;
}

std::optional<std::string> miss(const Tensor& got, const Tensor& wanted, double tolerance) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape()) return format("is {} instead of {}", got, wanted);
  const std::vector<double> values = to_doubles(got);
  const std::vector<double> answers = to_doubles(wanted);
  double scale = 0;
  for (const double answer : answers) scale = std::isfinite(answer) ? std::max(scale, std::abs(answer)) : scale;
  const double allowed = is_float(got.dtype()) || is_byte(got.dtype()) ? tolerance * scale : 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool same = values[i] == answers[i] || (std::isnan(values[i]) && std::isnan(answers[i]));
    if (!same && !(std::abs(values[i] - answers[i]) <= allowed))
      return format("has {:.6g} instead of {:.6g} at element {}", values[i], answers[i], i);
  }
  return std::nullopt;
}

/// All that a verdict depends on.
std::string record_key(const Network& network, const SelfTest& test, const SessionOptions& options) {
  std::string facts = format("{}|{}|{}|{}|{}", version(), network.provenance.source_hash, options.isa,
                             static_cast<int>(options.precision), options.allow_fallback);
  for (const auto& [key, value] : network.provenance.options) facts += format("|{}={}", key, value);
  for (const std::string& name : options.pinned_to_cpu) facts += "|" + name;
  for (const std::string& backend : options.backends)
    facts += "|" + driver_identity(backend, &backend == options.backends.data() ? options.device : 0, options.plugins);
  for (const ConstantPtr& answer : test.outputs)
    facts += fingerprint({answer->storage().bytes(), answer->storage().byte_size()});
  return fingerprint(std::as_bytes(std::span(facts)));
}

std::string read_record(const std::string& path) {
  if (path.empty() || !file_exists(path)) return "";
  const OverwriteGuard::Exemption own_record;
  const SharedBytes file = read_file(path);
  return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
}

void warn(const SessionOptions& options, const std::string& message) {
  if (options.on_warning) options.on_warning(message);
}

void add_to_record(const SessionOptions& options, const std::string& record, const std::string& line) {
  try {
    if (!options.self_test_record.empty()) write_file(options.self_test_record, record + line + "\n");
  } catch (const Error& error) {
    warn(options, format("the self-test's verdict is not remembered: {}", error.what()));
  }
}

[[gnu::cold]] std::optional<std::string> try_backends(const Network& network, const SelfTest& test,
                                                      const SessionOptions& options, const SelfTestRun& run) {
  const std::string record = read_record(options.self_test_record);
  const std::string key = record_key(network, test, options);
  if (record.find(key + " passed") != std::string::npos) return std::nullopt;
  if (record.find(key + " failed") != std::string::npos) return format("as '{}' records", options.self_test_record);

  SessionOptions trial = options;
  trial.self_test = false;
  trial.on_warning = nullptr;
  try {
    std::optional<std::string> failure = self_test_failure(network, run(trial), options.precision);
    add_to_record(options, record, format("{} {} on {}", key, failure ? "failed" : "passed", options.backends.front()));
    return failure;
  } catch (const Error& error) {
    // A lost device or a lack of memory may not last, so it is not recorded.
    if (error.code() != ErrorCode::Device && error.code() != ErrorCode::LimitExceeded) throw;
    return error.what();
  }
}

}  // namespace

void add_self_test(Network& network, const NamedTensors& inputs) {
  const std::vector<Tensor> arranged = positional_inputs(network, inputs);
  if (arranged.size() > network.signature.inputs.size())
    fail(ErrorCode::InvalidArgument, "a self-test takes only true inputs, and cannot override a stored value");
  SelfTest test;
  for (const Tensor& input : arranged) test.inputs.push_back(std::make_shared<Constant>(input.clone()));
  for (const Tensor& answer : run_repeatably(make_model(network), {.backends = {"reference"}}, arranged))
    test.outputs.push_back(std::make_shared<Constant>(answer));
  network.self_test = std::move(test);
}

std::vector<Tensor> self_test_inputs(const SelfTest& test) {
  std::vector<Tensor> inputs;
  inputs.reserve(test.inputs.size());
  for (const ConstantPtr& input : test.inputs) inputs.push_back(input->tensor());
  return inputs;
}

std::optional<std::string> self_test_failure(const Network& network, std::span<const Tensor> outputs,
                                             Precision precision) {
  const bool coarse = precision == Precision::Float16 || computes_in_few_bits(*network.graph);
  for (size_t i = 0; i < network.self_test.outputs.size(); ++i) {
    const Tensor answer = network.self_test.outputs[i]->tensor();
    if (const auto how = miss(outputs[i], answer, coarse ? low_precision_tolerance : float32_tolerance))
      return format("output '{}' {}", network.signature.outputs[i].name, *how);
  }
  return std::nullopt;
}

std::string driver_identity(const std::string& backend, int device, const std::vector<std::string>& plugins) {
  const BackendInfo info = describe_backend(backend, plugins);
  if (device < 0 || device >= std::ssize(info.devices)) return backend;
  std::string identity = format("{}: {}", backend, info.devices[device].name);
  for (const auto& [key, value] : info.devices[device].properties) identity += format(", {} {}", key, value);
  return identity;
}

[[gnu::cold]] SessionOptions without_failing_backends(const Network& network, SessionOptions options,
                                                      const SelfTestRun& run) {
  if (network.self_test.empty()) {
    fail(ErrorCode::InvalidArgument, "model '{}' has no self-test; store one with `plumb compile --self-test INPUTS`",
         network.name);
  }
  check_backend_names(options);
  const auto is_present = [&](const std::string& name) { return describe_backend(name, options.plugins).available; };
  std::vector<std::string>& backends = options.backends;
  for (std::string& name : backends) name = canonical_backend_name(name);
  // Choosing the backends tells of those that are absent.
  if (std::none_of(backends.begin(), backends.end(), is_present)) return options;
  if (options.allow_fallback && std::find(backends.begin(), backends.end(), "cpu") == backends.end())
    backends.emplace_back("cpu");

  std::string failures;
  while (true) {
    const auto preferred = std::find_if(backends.begin(), backends.end(), is_present);
    if (preferred == backends.end()) fail(ErrorCode::Device, "no backend passes the model's self-test{}", failures);
    SessionOptions trial = options;
    trial.backends.assign(preferred, backends.end());
    const std::optional<std::string> failure = try_backends(network, network.self_test, trial, run);
    if (!failure) return options;
    const std::string name = *preferred;
    warn(options, format("backend '{}' is skipped, because it fails the model's self-test: {}", name, *failure));
    failures += format("; {}: {}", name, *failure);
    std::erase(backends, name);
    if (name == "cpu") options.allow_fallback = false;
    options.device = 0;
  }
}

}  // namespace plumb
