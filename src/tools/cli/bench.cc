#include <algorithm>

#include "compiler/files/json.h"
#include "runtime/core/check.h"
#include "runtime/graph/decoder.h"
#include "runtime/platform/resident_memory.h"
#include "runtime/session/backends.h"
#include "runtime/session/generator_access.h"
#include "runtime/session/model_access.h"
#include "runtime/session/session_access.h"
#include "tools/cli/dump.h"
#include "tools/command/console.h"
#include "tools/command/describe.h"
#include "tools/command/setup.h"
#include "tools/measure/generation.h"
#include "tools/measure/profile.h"
#include "tools/measure/timing.h"
#include "tools/report/documents.h"
#include "tools/report/pages.h"

namespace plumb::cli {
namespace {

constexpr int64_t most_profiled_runs = 1000;

struct Measurements {
  double load_ms = 0;
  Timing timing;
  double peak_rss_mb = 0;
  std::optional<Profile> profile;
  std::optional<GenerationSpeed> generation;
};

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
double arena_mb(const Session& session) { return static_cast<double>(arena_bytes(session)) / (1 << 20); }

Json with_cost(Json object, const Cost& cost, const Profile& profile) {
  object["ms"] = cost.ms;
  object["share"] = ratio(cost.ms, profile.total.ms);
  object["flops"] = cost.flops;
  object["gflops"] = cost.gflops();
  object["share_of_peak"] = ratio(cost.gflops(), profile.peak_gflops);
  return object;
}

Json profile_json(const Profile& profile) {
  const auto step = [&](const StepProfile& one) { return with_cost(report::step_json(one.label), one.cost, profile); };
  const auto kernel = [&](const KernelProfile& one) {
    return with_cost(Json::object({{"kernel", one.kernel}, {"steps", one.steps}}), one.cost, profile);
  };
  return Json::object({{"peak_gflops", profile.peak_gflops},
                       {"total", with_cost(Json::object(), profile.total, profile)},
                       {"steps", json_array(profile.steps, step)},
                       {"kernels", json_array(profile.kernels, kernel)}});
}

Json bench_json(const Measurements& measured, const Session& session) {
  const Timing& timing = measured.timing;
  Json document = Json::object({{"load_ms", measured.load_ms},
                                {"first_run_ms", timing.first_run_ms},
                                {"median_ms", timing.median_ms},
                                {"p90_ms", timing.p90_ms},
                                {"min_ms", timing.min_ms},
                                {"runs", timing.runs},
                                {"warmup", timing.warmup},
                                {"threads", session.threads()},
                                {"isa", session.isa()},
                                {"peak_rss_mb", measured.peak_rss_mb},
                                {"arena_mb", arena_mb(session)}});
  if (const std::optional<GenerationSpeed>& speed = measured.generation) {
    document.update(Json::object({{"prompt_tokens", speed->prompt_tokens},
                                  {"prompt_tokens_per_second", speed->prompt_tokens_per_second},
                                  {"new_tokens", speed->new_tokens},
                                  {"decode_tokens_per_second", speed->tokens_per_second}}));
  }
  add_placement(document, session.placement());
  if (measured.profile) document["profile"] = profile_json(*measured.profile);
  return document;
}

Table::Row row_with_cost(Table::Row row, const Cost& cost, const Profile& profile) {
  row.push_back(format("{:.4f}", cost.ms));
  row.push_back(format("{:.1f}%", 100 * ratio(cost.ms, profile.total.ms)));
  row.push_back(cost.flops > 0 ? format("{:.1f}", cost.gflops()) : "");
  row.push_back(cost.flops > 0 ? format("{:.0f}%", 100 * ratio(cost.gflops(), profile.peak_gflops)) : "");
  return row;
}

void print_profile(const Profile& profile) {
  Table steps("rllrrrrl");
  steps.add({"step", "kernel", "output", "ms", "share", "GFLOP/s", "of peak", "source nodes"});
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    const StepProfile& step = profile.steps[i];
    Table::Row row =
        row_with_cost({std::to_string(i), step.label.kernel, to_string(step.label.shape)}, step.cost, profile);
    row.push_back(step_name(step.label));
    steps.add(row);
  }
  steps.print();
  print_line();

  Table kernels("lrrrrr");
  kernels.add({"kernel", "steps", "ms", "share", "GFLOP/s", "of peak"});
  for (const KernelProfile& sum : profile.kernels)
    kernels.add(row_with_cost({sum.kernel, std::to_string(sum.steps)}, sum.cost, profile));
  kernels.add(row_with_cost({"total", std::to_string(profile.steps.size())}, profile.total, profile));
  kernels.print();
  print_line();
}

void print_measurements(const Measurements& measured, const Session& session) {
  if (measured.profile) print_profile(*measured.profile);
  const Timing& timing = measured.timing;
  print("{}: {}, {}, {}", session.model().name(), describe_placement(session.placement()), session.isa(),
        count_of(session.threads(), "thread"));
  const auto milliseconds = [](double ms) { return format("{:.{}f} ms", ms, ms < 0.1 ? 4 : 3); };
  Table table("lrl");
  if (const std::optional<GenerationSpeed>& speed = measured.generation) {
    table.add({"prompt", format("{:.1f}", speed->prompt_tokens_per_second),
               "tokens a second, over " + std::to_string(speed->prompt_tokens)});
    table.add({"decode", format("{:.1f}", speed->tokens_per_second),
               "tokens a second, over " + std::to_string(speed->new_tokens) + " more"});
  }
  table.add({"median", milliseconds(timing.median_ms), "of " + count_of(timing.runs, "run")});
  table.add({"p90", milliseconds(timing.p90_ms)});
  table.add({"min", milliseconds(timing.min_ms)});
  table.add({"load", milliseconds(measured.load_ms)});
  table.add({"first run", milliseconds(timing.first_run_ms)});
  table.add({"peak memory", format("{:.1f} MB", measured.peak_rss_mb),
             format("with an arena of {:.1f} MB", arena_mb(session))});
  if (measured.profile) table.add({"CPU peak", format("{:.1f}", measured.profile->peak_gflops), "GFLOP/s"});
  table.print();
}

std::optional<int64_t> if_given(int64_t count) { return count >= 0 ? std::optional(count) : std::nullopt; }

void measure_runs(const Options& options, Session& session, const std::vector<Tensor>& inputs, Measurements measured) {
  measured.timing = time_runs(session, inputs, {if_given(options.runs), if_given(options.warmup)});
  measured.peak_rss_mb = peak_rss_mb();
  if (options.profile || !options.report.empty())
    measured.profile = profile_steps(session, inputs, std::min(measured.timing.runs, most_profiled_runs));
  if (!options.dump.empty()) run_and_dump(options, session, inputs);
  if (measured.profile && !options.report.empty()) {
    const std::string setting = format("{}, {}, {}; peak memory {:.1f} MB, with an arena of {:.1f} MB.",
                                       describe_placement(session.placement()), session.isa(),
                                       count_of(session.threads(), "thread"), measured.peak_rss_mb, arena_mb(session));
    report::write_bench_page(options.report, session.model(), measured.timing, setting, *measured.profile);
  }

  if (options.json) {
    print_json(bench_json(measured, session));
  } else {
    print_measurements(measured, session);
  }
}

/// Returns it as it stands after its last token.
Generator measure_generation(const Options& options, const Model& model, const Stopwatch& opening,
                             Measurements& measured) {
  constexpr int64_t usual_prompt = 128;
  constexpr int64_t new_tokens = 32;
  constexpr int64_t context_length = 256;
  const int64_t prompt = if_given(options.prompt_tokens).value_or(usual_prompt);
  CacheOptions cache{std::min(prompt + new_tokens, network_of(model).decoder->most_positions)};
  if (!options.cache_precision.empty()) cache.precision = parse_precision(options.cache_precision);
  Generator generator(model, session_options(options), cache);
  measured.load_ms = opening.elapsed_ms();
  attend_to_noise(generator, model, context_length);
  measured.generation = time_generation(generator, prompt, new_tokens);
  return generator;
}

}  // namespace

Status bench_command(const Options& options) {
  const SessionOptions execution = session_options(options);
  Measurements measured;
  const Stopwatch opening;
  const Model model = load_model(options.model, load_options(options));
  const Decoder* decoder = options.inputs.empty() && options.shapes.empty() ? network_of(model).decoder.get() : nullptr;
  if (decoder != nullptr) {
    Generator generator = measure_generation(options, model, opening, measured);
    // Without states, its last step can be run again and again.
    if (decoder->states.empty() && options.dump.empty()) {
      const std::span<const Tensor> step = GeneratorAccess::step_inputs(generator);
      measure_runs(options, GeneratorAccess::session(generator), {step.begin(), step.end()}, measured);
      return Status::Success;
    }
  } else if (options.prompt_tokens >= 0 || !options.cache_precision.empty()) {
    fail(ErrorCode::InvalidArgument,
         "--prompt-tokens and --cache-precision are for a language model with a past, without -i or --shape");
  }
  Session session(model, execution);
  if (decoder == nullptr) measured.load_ms = opening.elapsed_ms();
  // Reading the inputs is not part of loading, but planning for them is.
  const std::vector<Tensor> inputs = gather_inputs(options, session.model(), Filling::Random);
  const Stopwatch planning;
  session.prepare(inputs);
  measured.load_ms += planning.elapsed_ms();
  measure_runs(options, session, inputs, measured);
  return Status::Success;
}

}  // namespace plumb::cli
