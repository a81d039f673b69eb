#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/command/arm_nn_flags.h"
#include "tools/command/compile_flags.h"

#include "plumb/trace.h"

namespace plumb::cli {

enum class Status { Success = 0, CheckFailed = 1, BadInput = 2 };

/// The command line, as typed. Each command reads the fields of its own flags.
struct Options {
  std::string model;
  std::vector<std::string> sources;  ///< The models of `compile`.
  std::string model_name;
  std::string weights;
  std::vector<std::string> plugins;
  bool mmap = false;
  std::vector<std::string> states;
  std::string output;
  bool json = false;
  std::string target;
  bool parts = false;

  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  std::string mean;
  std::string deviation;
  bool bgr = false;
  std::string resize;
  int64_t pad_value = -1;  ///< Negative when not given.
  std::string labels;
  bool float_io = false;
  std::string layout;
  bool stream = false;

  std::vector<std::string> backends;
  bool no_fallback = false;
  int device = 0;
  int threads = 0;
  std::string precision = "fp32";
  std::string isa;
  std::string trace;
  std::string log_level = "info";
  std::function<void(const TraceEvent&)> on_trace;  ///< Set from the two above, before the command starts.
  std::vector<std::string> pinned;
  bool self_test = false;
  std::string self_test_record;
  std::optional<uint64_t> seed;
  bool trusted = false;
  std::string dump;

  int64_t runs = -1;    ///< Negative when not given.
  int64_t warmup = -1;  ///< Negative when not given.
  bool profile = false;
  int64_t prompt_tokens = -1;  ///< Negative when not given.
  std::string cache_precision;
  std::string against;
  std::string compare;
  std::string expect;
  std::string repro;
  std::string report;
  ExecuteNetworkOptions arm_nn;
  CompileFlags compile;
};

using Command = Status (*)(const Options&);

struct Invocation {
  Command command = nullptr;
  Options options;
  std::string name;
  /// By their long names, for passing them on.
  std::vector<std::pair<std::string, std::optional<std::string>>> flags;
};

/// Nothing if the arguments asked for help or the version, which has then been printed. Throws for bad usage.
std::optional<Invocation> parse_arguments(const std::vector<std::string>& arguments);

Status info_command(const Options& options);
Status compile_command(const Options& options);
Status run_command(const Options& options);
Status bench_command(const Options& options);
Status verify_command(const Options& options);
Status devices_command(const Options& options);
Status execute_network_command(const Options& options);

}  // namespace plumb::cli
