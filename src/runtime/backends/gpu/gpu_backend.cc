#include "runtime/backends/gpu/gpu_backend.h"

#include "runtime/backends/gpu/library.h"
#include "runtime/backends/gpu/steps/operator_table.h"
#include "runtime/backends/gpu/tuning.h"
#include "runtime/core/check.h"
#include "runtime/plan/partition.h"
#include "runtime/plan/run_listener.h"
#include "runtime/plan/tunable.h"
#include "runtime/platform/environment.h"

namespace plumb::gpu {
namespace {

std::string cache_identity(const DeviceFacts& facts) {
  std::string identity = format("{}\n{}\n", facts.name, facts.driver);
  for (const KernelCode* code : all_kernels) identity += code->digest;
  return identity;
}

class GpuBackend final : public Backend, public TransferCost, public RunListener, public Tunable {
 public:
  GpuBackend(std::string api, std::shared_ptr<Device> device, Options options)
      : api_(std::move(api)),
        device_(std::move(device)),
        options_(std::move(options)),
        cache_(options_.cache_path, cache_identity(device_->facts()), options_.warn),
        memory_(*device_, options_, trace()) {}

  std::string_view name() const override { return api_; }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    return refusal_of({graph, node, memory_.largest_block()});
  }

  bool pays_for(double flops, double bytes) const override {
    // A submit and its wait take about 100 us, in which a CPU core does a few million operations.
    return flops >= 2e6 + 4 * bytes;
  }

  void begin_run() override { memory_.begin_run(); }

  std::unique_ptr<Program> compile(GraphPtr partition) override {
    if (is_tuning_) {
      const auto schedule_with = [&](int tile) {
        Options trial = options_;
        trial.tiles.for_all = tile;
        return schedule_of(partition, trial);
      };
      tune_tiles(*device_, schedule_with, options_.tiles.tuned);
    }
    return make_program(schedule_of(partition, options_), *this, *device_, memory_);
  }

  void start_tuning() override { is_tuning_ = true; }

  bool start_blob() override {
    // The artifact gets this model's pipelines, not all that the file has gathered.
    cache_ = PipelineCache({}, cache_identity(device_->facts()), {});
    return !device_->facts().caches_host_code;
  }

  std::vector<std::byte> finish_blob() override {
    device_->store_pipelines(cache_);
    cache_.put(tiles_key, text_of(options_.tiles.tuned));
    const std::string text = cache_.serialized();
    const auto bytes = std::as_bytes(std::span(text));
    return {bytes.begin(), bytes.end()};
  }

  std::optional<std::string> use_blob(const SharedBytes& blob) override {
    if (device_->facts().caches_host_code) return "this device's pipelines are host code, which no model may bring";
    const std::string_view fault = cache_.embed(blob.bytes);
    if (!fault.empty()) return format("its pipeline cache is {}, and is rebuilt", fault);
    options_.tiles.tuned = parse_tiles(cache_.find_embedded(tiles_key));
    return std::nullopt;
  }

 private:
  static constexpr const char* tiles_key = "tiles";

  Schedule schedule_of(const GraphPtr& partition, const Options& options) {
    Schedule schedule = Lowering(partition, memory_, options, device_->facts()).run(lower_node, trace());
    build_pipelines(schedule);
    return schedule;
  }

  void build_pipelines(const Schedule& schedule) {
    bool any_new = false;
    for (const Dispatch& dispatch : schedule.dispatches) {
      const double start = Trace::now_us();
      if (!device_->prepare(dispatch.variant, cache_)) continue;
      any_new = true;
      trace().span(start, "pipeline", std::string(dispatch.variant.code->name));
    }
    if (any_new && cache_.is_kept()) device_->store_pipelines(cache_);
    cache_.save();
  }

  std::string api_;
  std::shared_ptr<Device> device_;
  Options options_;
  PipelineCache cache_;
  DeviceMemory memory_;
  bool is_tuning_ = false;
};

}  // namespace

Options usual_options(std::string_view api, const Device& device, const std::string& cache_folder) {
  return {.poison = environment_variable("PLUMB_GPU_POISON").has_value(),
          .cache_path = PipelineCache::path_in(cache_folder, api, device.facts().name)};
}

std::shared_ptr<DeviceMemory> make_weight_store(std::shared_ptr<Device> device, const Options& options) {
  static const Trace nowhere;
  auto* store = new DeviceMemory(*device, options, nowhere);
  return {store, [kept = std::move(device)](const DeviceMemory* memory) { delete memory; }};
}

std::unique_ptr<Backend> make_backend(std::string api, std::shared_ptr<Device> device, Options options) {
  return std::make_unique<GpuBackend>(std::move(api), std::move(device), std::move(options));
}

}  // namespace plumb::gpu
