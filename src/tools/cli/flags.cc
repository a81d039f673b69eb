#include "tools/cli/flags.h"

#include <charconv>

namespace plumb::cli {
namespace {

constexpr const char* execution_group = "Execution";

void add_input_flags(CLI::App& app, Options& options) {
  add_repeatable(app, "-i,--input", options.inputs,
                 "A .npz of inputs by name, or one input: .npy, .pb, .raw, .bin, text or a picture")
      ->type_name("[NAME=]FILE")
      ->group(input_group);
  add_image_flags(app, options);
}

void add_seed_and_trust_flags(CLI::App& app, Options& options) {
  const auto store = [&options](const std::string& word) {
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), options.seed.emplace());
    if (error != std::errc() || end != word.data() + word.size())
      throw CLI::ValidationError("--seed", "'" + word + "' is not a whole number from 0 to 2^64 - 1");
  };
  app.add_option_function<std::string>("--seed", store, "Fix the numbers that random operators draw")
      ->type_name("N")
      ->group(execution_group);
  app.add_flag("--trusted", options.trusted, "Let backends load the compiled code that the artifact stores")
      ->group(execution_group);
}

void add_execution_flags(CLI::App& app, Options& options, const std::string& backend_help) {
  add_repeatable(app, "-b,--backend", options.backends, backend_help)->type_name("LIST")->group(execution_group);
  app.add_flag("--no-fallback", options.no_fallback, "Fail rather than run a node off the listed backends")
      ->group(execution_group);
  add_count(app, "--device", options.device, 0, 1024, "Which device of the backend (default 0)")
      ->group(execution_group);
  add_count(app, "--threads", options.threads, 1, 1024,
            "Default: the physical performance cores that this process may use")
      ->group(execution_group);
  add_word(app, "--precision", options.precision, "fp32|fp16", "Default: fp32")->group(execution_group);
  add_word(app, "--trace", options.trace, "FILE.json", "Save layers, allocations and transfers for Perfetto")
      ->group(execution_group);
  add_word(app, "--log-level", options.log_level, "info|trace", "trace prints the same events as text")
      ->group(execution_group);
  add_word(app, "--isa", options.isa, "NAME", "Cap the CPU code path: scalar, avx2, ...")->group(execution_group);
  add_repeatable(app, "--pin-cpu", options.pinned, "Run these source nodes on the CPU, whatever the backend")
      ->type_name("NODE,...")
      ->group(execution_group);
  app.add_flag("--self-test", options.self_test, "Pass over a backend that fails the artifact's stored self-test")
      ->group(execution_group);
  add_word(app, "--self-test-record", options.self_test_record, "FILE", "--self-test, once for each driver")
      ->group(execution_group);
  add_seed_and_trust_flags(app, options);
  add_word(app, "--dump", options.dump, "DIR", "Save the inner tensors, in the source model's layout")
      ->group(execution_group);
}

}  // namespace

CLI::Option* add_repeatable(CLI::App& app, const std::string& flag, std::vector<std::string>& words,
                            const std::string& help) {
  return app.add_option(flag, words, help)->allow_extra_args(false);
}

CLI::Option* add_word(CLI::App& app, const std::string& flag, std::string& word, const std::string& type,
                      const std::string& help) {
  const auto check = [](const std::string& given) -> std::string { return given.empty() ? "the value is empty" : ""; };
  return app.add_option(flag, word, help)->check(check)->type_name(type);
}

void add_selection_flags(CLI::App& app, Options& options) {
  add_word(app, "--model-name", options.model_name, "NAME", "Pick one model of a file that holds several");
  add_word(app, "--weights", options.weights, "FILE", "For Caffe: the .caffemodel (default: the one beside the model)");
  app.add_flag("--mmap", options.mmap, "Map the model instead of reading and checking it; nobody may write into it");
  add_repeatable(app, "--state", options.states, "Keep an input in the session, and feed this output back to it")
      ->type_name("INPUT=OUTPUT");
  add_repeatable(app, "--shape", options.shapes, "Fix an input's free dimensions")->type_name("NAME=1x3x224x224");
}

void add_model(CLI::App& app, Options& options) {
  add_word(app, "MODEL", options.model, "FILE", "An ONNX, TFLite, Caffe, .pt2 or .plumb file")->required();
  add_selection_flags(app, options);
}

void add_image_flags(CLI::App& app, Options& options) {
  add_word(app, "--mean", options.mean, "M[,M,M]", "For images: (pixel - mean) / std, on pixels from 0 to 255")
      ->group(input_group);
  add_word(app, "--std", options.deviation, "S[,S,S]", "For images: see --mean")->group(input_group);
  app.add_flag("--bgr", options.bgr, "For images: the model takes blue, green, red")->group(input_group);
  add_word(app, "--resize", options.resize, "stretch|letterbox|crop", "For images: how one of another size is fitted")
      ->group(input_group);
  add_count(app, "--pad-value", options.pad_value, 0, 255, "For images: the grey of a letterbox's bars (default 114)")
      ->group(input_group);
  add_word(app, "--layout", options.layout, "nhwc|nchw", "For raw images: the order of their elements")
      ->group(input_group);
}

void add_stream_flag(CLI::App& app, Options& options) {
  app.add_flag("--stream", options.stream, "Carry a model's variables from each sample to the next")
      ->group(input_group);
}

void add_running_flags(CLI::App& app, Options& options, const std::string& backend_help) {
  add_model(app, options);
  add_input_flags(app, options);
  add_execution_flags(app, options, backend_help);
  add_target_flag(app, options);
}

void add_target_flag(CLI::App& app, Options& options) {
  add_word(app, "--target", options.target, "ssh://[USER@]HOST[:PORT]",
           "Do this on a board, and bring back the results");
}

void add_report_flag(CLI::App& app, Options& options) {
  add_word(app, "--report", options.report, "FILE.html", "Write one self-contained page");
}

void add_arm_nn_flags(CLI::App& app, Options& options) {
  ExecuteNetworkOptions& arm = options.arm_nn;
  add_word(app, "-m,--model-path", options.model, "FILE", "The model")->required();
  add_word(app, "-f,--model-format", arm.model_format, "FORMAT", "Optional: the format is recognised by content");
  add_repeatable(app, "-c,--compute", options.backends, "CpuAcc, GpuAcc, CpuRef or Plumb's names, by preference")
      ->type_name("LIST");
  add_word(app, "-i,--input-name", arm.input_names, "NAME,...", "The order of -s and -d (default: the model's)");
  add_word(app, "-o,--output-name", arm.output_names, "NAME,...", "The outputs to show, and the order of -w");
  add_word(app, "-s,--input-tensor-shape", arm.input_shapes, "1,3:2,2", "The inputs' shapes");
  add_word(app, "-d,--input-tensor-data", arm.input_files, "FILE,...",
           "One or several sets of inputs (default: zeros)");
  add_count(app, "-I,--iterations", arm.iterations, 1, 100'000'000, "Runs, which take the sets of inputs in turn");
  add_word(app, "-w,--write-outputs-to-file", arm.output_files, "FILE,...", "Save each output as text");
  app.add_flag("-p,--print-intermediate-layers", arm.print_layers, "Print every layer's output");
  app.add_flag("-F,--print-intermediate-layers-to-file", arm.write_layers, "Save them in intermediate_outputs/");
  app.add_flag("-N,--do-not-print-output", arm.quiet, "Do not print the outputs");
  app.add_flag("-q,--quantize-input", arm.quantize_inputs, "The files hold real numbers for quantised inputs");
  app.add_flag("-l,--dequantize-output", arm.dequantize_outputs, "Show quantised outputs as real numbers");
  add_word(app, "-r,--threshold-time", arm.time_limit_ms, "MS", "Exit with status 1 if a run takes longer");
  add_word(app, "-B,--compare-output-with-backend", arm.compared_backend, "NAME", "Print the RMS error against it");
  add_word(app, "-C,--compare-output", arm.compared_files, "FILE,...", "Print the RMS error against files from -w");
  app.add_flag("--fp16-turbo-mode", arm.fp16, "As --precision fp16");
  add_count(app, "--number-of-threads", options.threads, 0, 1024, "0 takes the physical performance cores");
  add_image_flags(app, options);
  add_stream_flag(app, options);
  add_seed_and_trust_flags(app, options);
  app.add_flag("--infer-output-shape")->description("Plumb always does");
  app.add_flag("-A,--compare-with-tflite", arm.compare_with_source,
               "Print the RMS error against the source on the reference kernels, which follow TFLite's");
  app.add_flag_callback(
      "--enable-fast-math", [&arm] { arm.without_effect.emplace_back("--enable-fast-math"); },
      "Accepted, with no effect");
  for (const char* flag : {"--tuning-level", "--tuning-path"}) {
    const auto note = [&arm, flag](const std::string& /*word*/) { arm.without_effect.emplace_back(flag); };
    app.add_option_function<std::string>(flag, note, "Accepted, with no effect");
  }
}

}  // namespace plumb::cli
