// The commands, with their flags and help.

#include <algorithm>
#include <cstdio>

#include "plumb/error.h"
#include "runtime/core/text.h"
#include "tools/cli/completion.h"
#include "tools/cli/config_file.h"
#include "tools/cli/flags.h"
#include "tools/command/options.h"

namespace plumb::cli {
namespace {

void add_int8_flags(CLI::App& app, Options& options) {
  CompileFlags& flags = options.compile;
  CLI::Option* const added[] = {
      app.add_flag("--int8", flags.int8, "Quantise, with ranges from --calibration"),
      add_repeatable(app, "--calibration", flags.calibration,
                     "An .npz whose first axis counts samples, a folder, or an input list")
          ->type_name("[NAME=]DATA"),
      add_word(app, "--calibration-method", flags.method, "NAME", "auto (default), minmax, percentile, entropy or mse"),
      add_word(app, "--percentile", flags.percentile, "P", "What the percentile method keeps (default 99.99)"),
      add_repeatable(app, "--min-sqnr", flags.min_sqnr,
                     "Accuracy floor for every output (default 20), or for one; 0 turns it off")
          ->type_name("[OUTPUT=]DB"),
      add_repeatable(app, "--validation", flags.validation,
                     "Samples to measure the floor on, in the forms of --calibration")
          ->type_name("[NAME=]DATA"),
      add_word(app, "--labels", options.labels, "FILE", "The right class of each validation sample"),
      add_repeatable(app, "--keep-float", flags.keep_float, "Never quantise these nodes")->type_name("NODE,..."),
      add_word(app, "--encodings", flags.encodings, "FILE.json", "Also write the scales as AIMET encodings")};
  for (CLI::Option* option : added) option->group("Quantisation");
}

void add_interface_flags(CLI::App& app, CompileFlags& flags) {
  CLI::Option* const added[] = {
      add_word(app, "--io", flags.io, "int8", "Quantised inputs and outputs; also int8-inputs, int8-outputs or float"),
      add_repeatable(app, "--input-format", flags.input_formats,
                     "rgb8, rgba8, nv12, i420, yuyv, ...: the model converts it and applies --resize, --mean and --std")
          ->type_name("[NAME=]FORMAT"),
      add_word(app, "--frame-size", flags.frame_size, "WxH", "With --resize: the one size of frame (default: any)"),
      app.add_flag("--separate-planes", flags.separate_planes, "Take each plane of NV12, NV21 or I420 as an input"),
      add_repeatable(app, "--output-nodes", flags.output_nodes, "Their results replace the outputs")
          ->type_name("NODE,..."),
      add_repeatable(app, "--strip-nodes", flags.strip_nodes,
                     "Remove these nodes or operators at the inputs and outputs")
          ->type_name("NAME,...")};
  for (CLI::Option* option : added) option->group("Changes to the interface");
  add_word(app, "--weight-format", flags.weight_format, "fp16|int8|int4",
           "Store large matrices in fewer bits; it needs no data");
  add_word(app, "--sample-tokens", flags.sample_tokens, "FILE.npy",
           "The token ids of some text, to guide and judge that");
  app.add_flag("--qdq", flags.qdq, "For OUT.onnx: write a quantised TFLite model as QDQ, with ONNX's rounding");
}

void add_ahead_flags(CLI::App& app, Options& options) {
  CLI::Option* const added[] = {
      add_repeatable(app, "-b,--backend", options.backends, "Also store what these backends compile on this machine")
          ->type_name("LIST"),
      add_count(app, "--device", options.device, 0, 1024, "Which device of the first backend (default 0)"),
      add_word(app, "--precision", options.precision, "fp32|fp16", "What they compile for (default: fp32)"),
      app.add_flag("--tune", options.compile.tune, "Time the GPU's tiles for each product, and store the winners")};
  for (CLI::Option* option : added) option->group("Compiling ahead for a backend");
}

CLI::Option& option_for(CLI::App& app, const Setting& setting) {
  std::vector<std::string> names = {"model"};
  for (CLI::Option* option : app.get_options()) {
    const std::string name = option->get_lnames().empty() ? "model" : option->get_lnames()[0];
    if (name == "help" || name == "config") continue;
    if (name == "plugin" && name == setting.flag)
      setting.entry.refuse("a plugin runs code, so only the command line can name one: --plugin FILE");
    if (name == setting.flag) return *option;
    names.push_back(name);
  }
  setting.entry.refuse("there is no option '" + setting.flag + "'; the nearest is '" +
                       nearest_name(setting.flag, names) + "'");
}

/// Returns false if the command line has set that option already.
bool apply_setting(CLI::App& app, const Setting& setting) {
  CLI::Option& option = option_for(app, setting);
  if (option.count() > 0 || setting.words.empty()) return false;
  try {
    const bool is_flag = option.get_expected_max() == 0;
    option.add_result(
        is_flag ? std::vector<std::string>{YamlEntry{setting.entry.key, setting.entry.line, setting.words}.as_bool()
                                               ? "true"
                                               : "false"}
                : setting.words);
    option.run_callback();
  } catch (const CLI::Error& error) {
    setting.entry.refuse(error.what());
  }
  return true;
}

void apply_config(CLI::App& app, Options& options) {
  if (options.compile.config.empty()) return;
  try {
    for (const Setting& setting : read_config(options.compile)) {
      if (!apply_setting(app, setting) && setting.flag == "output") options.compile.output_folder.clear();
    }
  } catch (const Error& error) {
    throw Error(error.code(), "'" + options.compile.config + "': " + error.what());
  }
}

std::vector<FlagHelp> flags_of(const CLI::App& app) {
  std::vector<FlagHelp> flags;
  for (const CLI::Option* option : app.get_options()) {
    FlagHelp& flag = flags.emplace_back();
    for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
    if (option->get_expected_max() > 0) flag.value = option->get_type_name();
    flag.text = option->get_description();
  }
  return flags;
}

ProgramHelp help_of(const CLI::App& app) {
  ProgramHelp program{flags_of(app), {}};
  for (const CLI::App* command : app.get_subcommands({})) {
    program.commands.push_back({command->get_name(), command->get_description(), flags_of(*command)});
  }
  return program;
}

void record_flags(const CLI::App& command, Invocation& invocation) {
  invocation.name = command.get_name();
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_lnames().empty()) continue;
    const std::string flag = "--" + option->get_lnames().front();
    if (option->get_expected_max() > 0) {
      for (const std::string& value : option->results()) invocation.flags.emplace_back(flag, value);
    } else if (option->count() > 0 && option->as<bool>()) {
      invocation.flags.emplace_back(flag, std::nullopt);
    }
  }
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "plumb " PLUMB_COMMAND_VERSION);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(34);
    app_.footer(
        "Examples:\n"
        "  plumb info model.onnx\n"
        "  plumb compile model.onnx -o model.plumb\n"
        "  plumb verify model.plumb --against model.onnx\n"
        "  plumb run model.plumb -i photo.jpg --mean 127 --std 128 -o out.npz\n\n"
        "Exit status: 0 success, 1 a check failed, 2 bad usage, bad input or an unsupported model.\n"
        "`plumb COMMAND --help` lists a command's flags, with examples.");
    add_info();
    add_compile();
    add_run();
    add_bench();
    add_verify();
    add_target_flag(
        add_command("devices", devices_command, "List the backends and their devices; for a missing one, say why",
                    {"devices --json", "devices --target ssh://pi@raspberrypi.local"}),
        invocation_.options);
    add_arm_nn_flags(
        add_command("execute-network", execute_network_command, "Run a model with the flags of Arm NN's ExecuteNetwork",
                    {"execute-network -m model.onnx -c CpuAcc -i a,b -s 1,128,50:1,50,3 -d a.txt,b.txt"}),
        invocation_.options);
    add_completion();
  }

  std::optional<Invocation> parse(int argc, const char* const* argv) {
    if (argc > 1 && argv[1][0] != '-' &&
        app_.get_subcommands([&](CLI::App* command) { return command->check_name(argv[1]); }).empty()) {
      throw usage_error("there is no command '" + std::string(argv[1]) + "'");
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      std::fputs(app_.help().c_str(), stdout);
      return std::nullopt;
    } catch (const CLI::CallForVersion& version) {
      std::puts(version.what());
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw usage_error(error.what());
    }
    if (!shell_.empty()) {
      std::fputs(completion_script(shell_, help_of(app_)).c_str(), stdout);
      return std::nullopt;
    }
    if (invocation_.command == nullptr) throw usage_error("a command is required");
    if (invocation_.command == compile_command) {
      apply_config(*app_.get_subcommand("compile"), invocation_.options);
      if (invocation_.options.sources.empty()) throw usage_error("MODEL is required");
      if (invocation_.options.output.empty()) throw usage_error("--output is required");
    }
    record_flags(*app_.get_subcommands().front(), invocation_);
    return invocation_;
  }

 private:
  Error usage_error(const std::string& problem) const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    if (!chosen.empty())
      return {ErrorCode::InvalidArgument, problem + "\n  see `plumb " + chosen[0]->get_name() + " --help`"};
    std::string names;
    for (const CLI::App* command : app_.get_subcommands({})) names += command->get_name() + ", ";
    return {ErrorCode::InvalidArgument,
            problem + "\n  usage: plumb COMMAND, with one of " + names + "or `plumb --help`"};
  }

  CLI::App& add_command(const std::string& name, Command command, const std::string& job,
                        std::initializer_list<const char*> examples) {
    std::string footer = "Examples:";
    for (const char* example : examples) footer += std::string("\n  plumb ") + example;
    CLI::App& app = *app_.add_subcommand(name, job)->footer(footer);
    app.callback([this, command] { invocation_.command = command; });
    app.add_flag("--json", invocation_.options.json, "Print one JSON document");
    add_repeatable(app, "--plugin", invocation_.options.plugins, "Load a library that adds backends or operators")
        ->type_name("FILE");
    return app;
  }

  void add_info() {
    CLI::App& app = add_command("info", info_command,
                                "Show a model's interface, operators and provenance, and what Plumb cannot run",
                                {"info model.onnx", "info models.plumb --model-name detector --json"});
    add_model(app, invocation_.options);
    app.add_flag("--parts", invocation_.options.parts, "List only what a selective build must keep for it");
  }

  void add_compile() {
    Options& options = invocation_.options;
    CLI::App& app =
        add_command("compile", compile_command, "Optimise models and write one deployable file",
                    {"compile model.onnx -o model.plumb", "compile detector.onnx classifier.onnx -o models.plumb",
                     "compile model.onnx --shape image=1x3x224x224 -o model.plumb",
                     "compile model.onnx --int8 --calibration samples.npz -o model.plumb",
                     "compile model.onnx --input-format nv12 --mean 127.5 --std 127.5 -o model.plumb",
                     "compile --config options.yaml"});
    app.add_option("MODEL", options.sources, "ONNX, TFLite, Caffe, .pt2 or .plumb files")->type_name("FILE");
    add_word(app, "-o,--output", options.output, "OUT.plumb|OUT.onnx", "The file to write");
    add_word(app, "--config", options.compile.config, "FILE.yaml", "These options from a file, or an hb_compile file");
    add_int8_flags(app, options);
    add_interface_flags(app, options.compile);
    add_ahead_flags(app, options);
    add_report_flag(app, options);
    add_image_flags(app, options);
    add_repeatable(app, "--self-test", options.inputs, "Store these inputs, given as for -i, with their answers")
        ->type_name("[NAME=]FILE");
    add_selection_flags(app, options);
  }

  void add_run() {
    Options& options = invocation_.options;
    CLI::App& app = add_command("run", run_command, "Run a model, and print or save its outputs",
                                {"run model.onnx -i photo.jpg --mean 127 --std 128 -o out.npz",
                                 "run model.plumb -i ids=ids.npy -i mask=mask.npy -o outputs/",
                                 "run model.plumb -i images/ --std 255 --labels labels.txt"});
    add_running_flags(app, options);
    add_word(app, "-o,--output", options.output, "FILE.npz|DIR/",
             "Save the outputs in one archive, or one .npy file each");
    app.add_flag("--float-io", options.float_io, "Take and give float32 where the model's interface is quantised");
    add_stream_flag(app, options);
    add_word(app, "--labels", options.labels, "FILE",
             "The right classes of a set of inputs; reports top-1 and top-5 accuracy")
        ->group(input_group);
  }

  void add_bench() {
    Options& options = invocation_.options;
    CLI::App& app = add_command("bench", bench_command, "Measure latency, load time and memory",
                                {"bench model.plumb --threads 1", "bench model.onnx --shape ids=1x128 --profile"});
    add_running_flags(app, options);
    add_count(app, "--runs", options.runs, 1, 100'000'000, "Timed runs (default: about a second's worth)");
    add_count(app, "--warmup", options.warmup, 0, 100'000'000, "Untimed runs before them (default: about 0.1 s)");
    add_count(app, "--prompt-tokens", options.prompt_tokens, 1, 100'000'000, "For a language model (default 128)");
    add_word(app, "--cache-precision", options.cache_precision, "fp32|fp16", "For a language model (default fp32)");
    app.add_flag("--profile", options.profile, "Add each layer's time, GFLOP/s and share of the peak");
    add_report_flag(app, options);
  }

  void add_verify() {
    Options& options = invocation_.options;
    CLI::App& app = add_command("verify", verify_command, "Prove a model's interface and numbers, layer by layer",
                                {"verify model.onnx", "verify model.plumb --against model.onnx -i inputs.npz",
                                 "verify model.onnx -i inputs.npz --compare device_outputs/ --report report.html"});
    add_running_flags(app, options, "The backends to check (default: all that are present)");
    add_word(app, "--against", options.against, "SOURCE", "The model whose interface and values are the truth");
    add_word(app, "--compare", options.compare, "FILE.npz|DIR",
             "Explain how tensors from elsewhere differ from the true ones");
    add_word(app, "--expect", options.expect, "int8|fp16", "For --compare: pass the noise that such a device has");
    add_word(app, "--repro", options.repro, "DIR", "Write the first bad step as a small ONNX test case");
    add_report_flag(app, options);
  }

  void add_completion() {
    CLI::App& app = *app_.add_subcommand("completion", "Print a script that completes these commands in a shell");
    app.footer(
        "Examples:\n"
        "  plumb completion bash > ~/.local/share/bash-completion/completions/plumb\n"
        "  plumb completion fish > ~/.config/fish/completions/plumb.fish\n"
        "  source <(plumb completion zsh)");
    add_word(app, "SHELL", shell_, "bash|zsh|fish", "The shell")->required();
  }

  CLI::App app_{"Plumb compiles, runs and checks neural networks for edge devices.", "plumb"};
  Invocation invocation_;
  std::string shell_;
};

}  // namespace

std::optional<Invocation> parse_arguments(const std::vector<std::string>& arguments) {
  std::vector<const char*> words(arguments.size());
  std::ranges::transform(arguments, words.begin(), [](const std::string& word) { return word.c_str(); });
  return Parser().parse(static_cast<int>(words.size()), words.data());
}

}  // namespace plumb::cli
