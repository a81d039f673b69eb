#include "compiler/files/folder.h"
#include "compiler/files/json.h"
#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "tools/cli/compile_options.h"
#include "tools/cli/int8_report.h"
#include "tools/command/console.h"
#include "tools/command/describe.h"
#include "tools/command/setup.h"
#include "tools/report/documents.h"
#include "tools/report/int8_page.h"

namespace plumb::cli {
namespace {

FileInfo compile_as_asked(const Options& options) {
  const CompileFlags& flags = options.compile;
  for (const std::string& note : flags.config_notes) print_warning(format("{}: {}", flags.config, note));
  if (!options.report.empty() && !flags.int8) fail(ErrorCode::InvalidArgument, "--report needs --int8 here");
  CompileOptions wanted{.load = narrowing_load_options(options, options.sources.front())};
  add_transform_options(options, wanted);
  wanted.self_test_inputs = self_test_reader(options, wanted.input_formats);
  wanted.tune = flags.tune;
  const SessionOptions target = session_options(options);
  if (!options.backends.empty()) {
    wanted.backends = target.backends;
    wanted.device = target.device;
    wanted.precision = target.precision;
  } else if (target.device != 0 || target.precision != Precision::Float32) {
    fail(ErrorCode::InvalidArgument, "--device and --precision need -b BACKEND here");
  }
  if (!flags.output_folder.empty()) create_folder(flags.output_folder);
  return compile(options.sources, options.output, wanted);
}

/// `made` is null if the floor did not hold.
void write_report(const Options& options, const Signature* made, const Int8Report& result, const std::string& failure) {
  if (options.report.empty()) return;
  const std::string& path = options.sources.front();
  const ModelInfo source = inspect(path, narrowing_load_options(options, path)).models.at(0);
  report::write_int8_page(options.report, source.name, source.signature, made != nullptr ? *made : source.signature,
                          result, failure);
}

void print_weights(const WeightReport& report) {
  std::vector<std::string> counts;
  for (const auto& [name, count] : report.matrices) counts.push_back(format("{} in {}", count, name));
  if (counts.empty()) return print("weights: no matrix changes");
  const auto bytes = static_cast<double>(report.bytes);
  print("matrices: {}; {:.1f} MB, {:.2f} bits a weight", join(counts, ", "), bytes / 1e6,
        8 * bytes / static_cast<double>(report.weights));
  if (!report.quality)
    return print("accuracy: not measured; add --sample-tokens, or run `plumb verify --against` with real inputs");
  const TextQuality& quality = *report.quality;
  print("on {} held-out tokens: perplexity {:.2f} (source {:.2f}), the source's top token in {:.1f}%", quality.tokens,
        quality.perplexity, quality.source_perplexity, 100 * quality.agreement);
}

void print_result(const Options& options, const FileInfo& file) {
  if (options.json) {
    Json document = report::file_json(file);
    document["ok"] = true;
    document["output"] = options.output;
    return print_json(document);
  }
  for (const ModelInfo& model : file.models) {
    print("model {}", model.name);
    print_interface(model);
    if (model.provenance.int8) print_int8(*model.provenance.int8);
    if (model.weights) print_weights(*model.weights);
  }
  print("wrote {}", options.output);
}

}  // namespace

Status compile_command(const Options& options) {
  try {
    const FileInfo file = compile_as_asked(options);
    const ModelInfo& model = file.models.at(0);
    if (model.provenance.int8) write_report(options, &model.signature, *model.provenance.int8, "");
    print_result(options, file);
    return Status::Success;
  } catch (const AccuracyError& error) {
    write_report(options, nullptr, error.report(), error.what());
    if (options.json) {
      print_json(Json::object({{"ok", false}, {"error", error.what()}, {"int8", report::int8_json(error.report())}}));
    } else {
      print_int8(error.report());
    }
    print_error(error.what());
    return Status::CheckFailed;
  }
}

}  // namespace plumb::cli
