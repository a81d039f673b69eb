#include "runtime/session/self_test.h"

#include <algorithm>

#include "plumb/version.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"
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
    std::optional<std::string> failure =
        self_test_failure(network, run(trial), options.precision == Precision::Float16);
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
  const std::vector<std::string> serving = serving_backends(options);
  const auto is_present = [&](const std::string& name) {
    return name == "cpu" || std::ranges::count(serving, name) != 0;
  };
  std::vector<std::string>& backends = options.backends;
  for (std::string& name : backends) name = canonical_backend_name(name);
  // Choosing the backends tells of those that are absent.
  if (std::none_of(backends.begin(), backends.end(), is_present)) return options;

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
    if (options.allow_fallback && std::ranges::count(backends, "cpu") == 0) backends.emplace_back("cpu");
    options.device = 0;
  }
}

}  // namespace plumb
