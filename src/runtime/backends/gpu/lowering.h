#pragma once

#include <cstring>
#include <initializer_list>

#include "runtime/backends/gpu/program.h"
#include "runtime/backends/gpu/tiling.h"
#include "runtime/plan/step_planner.h"

namespace plumb::gpu {

enum Slot { A, B, C, Y };

/// Binds a view, if it has a buffer. Its place in its block is added to the parameter `start`.
struct Binding {
  Slot slot;
  const View& view;
  const int& start;
};

/// How one value fills a part of a packed tensor. Each function narrows or rearranges the view that it is given.
struct Part {
  ValueId value = no_value;  ///< A part that is left out is skipped.
  std::function<View(const View&)> from;
  std::function<View(const View&)> to;
  ValueId zero_point = no_value;  ///< It is taken off the value first.
  int zero_point_axis = 0;
};

/// Turns a bound graph into a schedule. Views have the types in which the device keeps their elements.
class Lowering final : public StepPlanner {
 public:
  Lowering(GraphPtr partition, DeviceMemory& memory, const Options& options, const DeviceFacts& device);

  Schedule run(void (*lower)(Lowering& plan, const Node& node), const Trace& trace);

  const DeviceFacts& device() const { return device_; }
  size_t largest_block() const { return memory_.largest_block(); }
  int tile_for(const ProductShape& shape, bool may_use_group = false) const {
    return choose_tile(device_, shape, options_.tiles, may_use_group);
  }
  /// Whether the halves of this step only stand in for float32, so that it may also compute in them.
  bool may_sum_in_halves() const { return saturates_ && sums_in_halves(device_); }
  DType dtype(ValueId value) const { return graph().type(value).dtype; }
  /// Uploads a tensor for as long as the plan.
  View hold(const Tensor& tensor);
  /// A number of this type, broadcast to a shape.
  View filled(DType dtype, double number, const Shape& shape);
  /// Weights in the arrangement that a kernel wants. If all parts are constants, the host packs them once for all the
  /// session's plans, and `form` tells the arrangements apart. Otherwise the step does. What no part fills is junk.
  View packed(const std::string& form, const Shape& shape, const std::vector<Part>& parts);
  /// Uploads what `make` gives, once for all the session's plans that ask for this `form` of the same constants.
  View derived(const std::string& form, const ValueIds& constants, DType dtype, const Shape& shape,
               const std::function<Tensor()>& make);
  /// The storage of a compressed constant, as words.
  View as_stored(ValueId constant);
  /// Has each run hand the steps of a `CacheUpdate` to the host's caches too. All three are dense temporaries.
  void write_through(const Node& update, const View& k, const View& v, const View& end);
  /// A word that starts each run as 0. If a kernel sets it, the run fails with this complaint about the node.
  View check(const Node& node, std::string_view complaint);

  void copy(const View& from, const View& to) override;
  View zero(DType dtype) override { return filled(dtype, 0, {}); }

  template <class Parameters>
  void dispatch(const Variant& variant, const Parameters& parameters, const Workload& load,
                std::initializer_list<Binding> bindings) {
    static_assert(sizeof parameters <= sizeof Dispatch::parameters);
    add_dispatch(variant, std::as_bytes(std::span(&parameters, 1)), load, bindings);
  }

 private:
  enum class Phase { Prepare, Run };

  /// A dispatch whose buffers have no place yet.
  struct Launch {
    struct Use {
      Slot slot;
      int buffer;
      size_t element_size;
      size_t parameter;
    };
    Dispatch dispatch;
    std::vector<Use> uses;
    std::optional<ProductShape> product;
    int step = 0;
    Phase phase = Phase::Run;
  };

  DType storage_type(ValueId value) const override;
  View place_constant(ValueId value) override;
  void end_step(StepInfo step) override;

  void add_dispatch(Variant variant, std::span<const std::byte> parameters, const Workload& load,
                    std::initializer_list<Binding> bindings);
  std::string name_of_weights(ValueId value) const;
  Shape zero_point_shape(const Part& part) const;
  View part_on_device(const Part& part);
  Tensor part_on_host(const Part& part, DType type) const;
  View adopt(RegionPtr weights, DType dtype, const Shape& shape);
  View add_transferred(ValueId value);
  View add_cache(ValueId value);
  void add_poison();
  void place_activations();
  bool suits_image(const SizedBlock& block, int buffer);
  void resolve_launches();

  DeviceMemory& memory_;
  const Options& options_;
  const DeviceFacts& device_;
  Schedule schedule_;
  std::vector<Launch> launches_;
  const Node* node_ = nullptr;       ///< The one that the step starts at.
  std::vector<bool> needs_float32_;  ///< By value, with `half_storage`.
  bool saturates_ = false;
};

}  // namespace plumb::gpu
