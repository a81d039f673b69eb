#include "tools/remote/job.h"

#include <algorithm>
#include <filesystem>

#include "compiler/files/folder.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/formats.h"
#include "compiler/pipeline/source.h"
#include "runtime/artifact/writer.h"
#include "runtime/core/check.h"
#include "runtime/platform/file_reader.h"
#include "runtime/session/model_access.h"
#include "tools/command/setup.h"
#include "tools/inputs/input_list.h"
#include "tools/inputs/test_data.h"
#include "tools/verify/verify.h"

namespace plumb::remote {
namespace {

namespace fs = std::filesystem;

bool is_one_of(std::string_view flag, std::initializer_list<std::string_view> flags) {
  return std::ranges::find(flags, flag) != flags.end();
}

std::string place_of(const std::string& path) {
  // The last step takes off a folder's slash.
  const fs::path whole = (fs::absolute(path).lexically_normal() / "").parent_path();
  return "./" + whole.relative_path().generic_string();
}

/// What leads to that place from the working folder.
std::string word_for(const std::string& path) {
  const std::string word = fs::path(place_of(path)).lexically_relative(place_of(".")).generic_string();
  return (word.starts_with('-') ? "./" : "") + word + (path.ends_with('/') ? "/" : "");
}

class JobMaker {
 public:
  explicit JobMaker(const cli::Invocation& invocation) : options_(invocation.options) {
    job.working_place = place_of(".");
    job.folders.insert(job.working_place);
    job.arguments = {"plumb", invocation.name};
    if (!options_.model.empty()) add_models(invocation.name == "verify");
    for (const auto& [flag, value] : invocation.flags) add_flag(flag, value);
  }

  Job job;

 private:
  void add_flag(const std::string& flag, const std::optional<std::string>& value) {
    if (is_one_of(flag, {"--target", "--weights", "--against"})) return;
    if (!value) return job.arguments.push_back(flag);
    std::string word = *value;
    if (flag == "--input") word = add_input(word);
    // A plugin may also lie on the board already.
    if (flag == "--labels" || (flag == "--plugin" && path_exists(word))) word = add_file(word);
    if (is_one_of(flag, {"--output", "--dump", "--report", "--trace", "--repro"})) word = add_destination(word);
    job.arguments.push_back(flag + "=" + word);
  }

  void add_models(bool with_truth) {
    LoadOptions load = cli::load_options(options_);
    load.plugins.clear();
    std::optional<Subject> subject;
    if (with_truth) subject = load_subject(options_.model, options_.against, load);
    const Model model = subject ? subject->model : load_model(options_.model, load);
    signature_ = model.signature();
    job.arguments.push_back(is_artifact_file(options_.model) ? add_file(options_.model)
                                                             : add_network(options_.model, network_of(model)));
    if (!subject || (subject->source_is_optimized && options_.against.empty())) return;
    subject->source.provenance.options.emplace_back(unoptimized_mark);
    const std::string& source = options_.against.empty() ? options_.model : options_.against;
    const bool is_taken = job.files.contains(place_of(source));
    job.arguments.push_back("--against=" + (is_artifact_file(source)
                                                ? add_file(source)
                                                : add_network(source + (is_taken ? ".source" : ""), subject->source)));
  }

  template <class Bytes>
  std::string add_content(const std::string& path, Bytes content) {
    const auto kept = std::make_shared<const Bytes>(std::move(content));
    job.files[place_of(path)] = [kept] { return SharedBytes{std::as_bytes(std::span(*kept)), kept}; };
    return word_for(path);
  }

  std::string add_network(const std::string& path, const Network& network) {
    return add_content(path, artifact_bytes(std::span(&network, 1)));
  }

  std::string add_file(const std::string& path) {
    job.files.emplace(place_of(path), [path] { return read_file(path); });
    return word_for(path);
  }

  std::string add_folder(const std::string& path) {
    job.folders.insert(place_of(path));
    std::vector<std::string> folders = run_folders(path);
    folders.push_back(path);
    for (const std::string& folder : folders) {
      for (const std::string& file : list_files(folder)) add_file(file);
    }
    return word_for(path);
  }

  /// With each path as the board finds it.
  std::string add_list(const InputSource& source) {
    Signature named = signature_;
    if (source.name)
      std::erase_if(named.inputs, [&](const TensorInfo& input) { return !input.is_called(*source.name); });
    const InputList list = read_input_list(source.path, named);
    std::string text;
    for (const auto& [mark, names] : {std::pair('#', list.output_nodes), std::pair('%', list.output_tensors)}) {
      if (!names.empty()) text += format("{}\"{}\"\n", mark, join(names, "\" \""));
    }
    for (const std::vector<InputSource>& run : list.runs) {
      for (const InputSource& item : run)
        text += format("\"{}{}\" ", item.name ? *item.name + ":=" : "", add_file(item.path));
      text += '\n';
    }
    return add_content(source.path, std::move(text));
  }

  std::string add_input(const std::string& spec) {
    const InputSource source = InputReader(signature_, {}).parse_source(spec);
    const std::string word = is_folder(source.path)       ? add_folder(source.path)
                             : is_input_list(source.path) ? add_list(source)
                                                          : add_file(source.path);
    return source.name ? *source.name + "=" + word : word;
  }

  std::string add_destination(const std::string& path) {
    const std::string stand_in = path.starts_with("/dev/") ? path + ".npz" : path;
    const std::string place = place_of(stand_in);
    job.destinations[place] = path;
    job.folders.insert(is_folder(path) ? place : fs::path(place).parent_path().generic_string());
    return word_for(stand_in);
  }

  const cli::Options& options_;
  Signature signature_;
};

}  // namespace

std::optional<std::string> Job::path_of_result(const std::string& place) const {
  for (const auto& [named, path] : destinations) {
    const fs::path rest = fs::path(place).lexically_normal().lexically_relative(fs::path(named).lexically_normal());
    if (rest == ".") return path;
    if (!rest.empty() && *rest.begin() != ".." && place.find('\0') == std::string::npos)
      return (fs::path(path) / rest).string();
  }
  return std::nullopt;
}

Job make_job(const cli::Invocation& invocation) {
  const cli::Options& options = invocation.options;
  if (!options.compare.empty()) fail(ErrorCode::InvalidArgument, "--compare runs no backend, so it takes no --target");
  if (!options.self_test_record.empty())
    fail(ErrorCode::InvalidArgument,
         "--self-test-record is for a program on the board; with --target, use --self-test");
  return JobMaker(invocation).job;
}

}  // namespace plumb::remote
