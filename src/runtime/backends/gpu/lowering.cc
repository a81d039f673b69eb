#include "runtime/backends/gpu/lowering.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/backends/gpu/hazards.h"
#include "runtime/backends/gpu/host_copy.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/requantize.h"
#include "runtime/plan/precision.h"
#include "runtime/plan/step_trace.h"

namespace plumb::gpu {
namespace {

/// Halving a smaller tensor saves nothing, and such tensors often hold sizes, positions or statistics.
constexpr int64_t fewest_halves = 1024;

int type_code(DType dtype) {
  switch (dtype) {
    case DType::Float32: return TYPE_F32;
    case DType::Float16: return TYPE_F16;
    case DType::Int32: return TYPE_I32;
    case DType::UInt32: return TYPE_U32;
    case DType::Int8: return TYPE_I8;
    case DType::UInt8: return TYPE_U8;
    default: return TYPE_I64;
  }
}

}  // namespace

Lowering::Lowering(GraphPtr partition, DeviceMemory& memory, const Options& options, const DeviceFacts& device)
    : StepPlanner(*partition), memory_(memory), options_(options), device_(device) {
  if (options.half_storage) needs_float32_ = needs_float32(*partition);
  schedule_.graph = std::move(partition);
  std::vector<bool> is_cache(graph().value_count());
  for (const Node& node : graph().nodes()) {
    // No run writes the keys and values of an encoder's output. The others may be written by another backend.
    const auto* attention = node.op.as<CachedAttention>();
    if (node.op.as<CacheUpdate>() == nullptr && (attention == nullptr || attention->causal)) continue;
    for (const size_t i : {CacheUpdate::Keys, CacheUpdate::Values}) is_cache[node.inputs[i]] = true;
  }
  for (const ValueId input : graph().inputs()) {
    const View elements = is_cache[input] ? add_cache(input) : add_transferred(input);
    lifetimes().back().first = 0;
    schedule_.inputs.push_back(elements.start.buffer);
    set_input(input, elements);
  }
  for (const ValueId output : graph().outputs()) {
    const View elements = add_transferred(output);
    schedule_.outputs.push_back(elements.start.buffer);
    set_output(output, elements);
  }
}

Schedule Lowering::run(void (*lower)(Lowering&, const Node&), const Trace& trace) {
  lower_nodes([&](const Node& node) {
    saturates_ = options_.half_storage && is_float32(node.outputs[0]);
    node_ = &node;
    lower(*this, node);
  });
  for (const int output : schedule_.outputs) lifetimes()[output].last = step_count();
  for (const Schedule::CacheWrite& write : schedule_.cache_writes) {
    for (const int buffer : write.buffers) lifetimes()[buffer].last = step_count();
  }
  for (const Schedule::Check& check : schedule_.checks) lifetimes()[check.buffer] = {sizeof(int32_t), 0, step_count()};
  if (options_.poison) add_poison();
  place_activations();
  resolve_launches();
  if (trace) {
    trace_arena(trace, [&](int buffer) {
      return Place{schedule_.buffers[buffer].block->number, schedule_.buffers[buffer].offset};
    });
  }
  schedule_.views = std::move(views());
  return std::move(schedule_);
}

View Lowering::add_transferred(ValueId value) {
  const DType type = device_type(dtype(value));
  return View::dense(add_buffer(checked_byte_size(type, shape(value))), type, shape(value));
}

/// The plans of a decoder take their caches in the same order, and so share the copies.
View Lowering::add_cache(ValueId value) {
  const std::shared_ptr<CacheCopy> copy =
      memory_.cache_copy(schedule_.caches.size(), checked_byte_size(dtype(value), shape(value)));
  schedule_.caches[value] = {schedule_.inputs.size(), copy.get()};
  return adopt({copy, &copy->region}, dtype(value), shape(value));
}

DType Lowering::storage_type(ValueId value) const {
  // A thread can then own whole words.
  if (is_8_bit(dtype(value)) && !shape(value).empty() && shape(value).back() % 4 == 0) return dtype(value);
  const Node* producer = graph().producer(value);
  const bool is_cast = producer != nullptr && producer->op.as<Cast>() != nullptr;
  const bool halved = options_.half_storage && is_float32(value) && element_count(shape(value)) >= fewest_halves &&
                      !is_cast && !needs_float32_[value];
  return halved ? DType::Float16 : device_type(dtype(value));
}

/// Folding leaves constants that no source tensor stands for, so those go by the node that reads them.
std::string Lowering::name_of_weights(ValueId value) const {
  const std::string name = name_of_value(graph(), value);
  return graph().value(value).sources.empty() ? format("{} of {}", name, describe_node(node_->op, node_->origin))
                                              : name;
}

View Lowering::adopt(RegionPtr weights, DType dtype, const Shape& shape) {
  const Ref start = add_buffer(0);
  schedule_.buffers.resize(start.buffer);
  schedule_.buffer_bytes.resize(start.buffer);
  schedule_.buffers.push_back(*weights);
  schedule_.buffer_bytes.push_back(checked_byte_size(dtype, shape));
  schedule_.weights.push_back(std::move(weights));
  return View::dense(start, dtype, shape);
}

View Lowering::place_constant(ValueId value) {
  const ConstantPtr& constant = graph().value(value).constant;
  const DType type = device_type(dtype(value));
  const auto make = [&] { return convert(constant->tensor(), type); };
  return adopt(memory_.weights({constant}, "", name_of_weights(value), make), type, shape(value));
}

View Lowering::hold(const Tensor& tensor) {
  return adopt(memory_.weights({}, "", "(table)", [&] { return tensor; }), tensor.dtype(), tensor.shape());
}

View Lowering::filled(DType dtype, double number, const Shape& shape) {
  return hold(convert(Tensor::scalar(number), device_type(dtype))).broadcast(shape);
}

Shape Lowering::zero_point_shape(const Part& part) const {
  Shape along(shape(part.value).size(), 1);
  along[part.zero_point_axis] = element_count(shape(part.zero_point));
  return along;
}

View Lowering::part_on_device(const Part& part) {
  if (part.zero_point == no_value) return view(part.value);
  View centered = temporary(DType::Int32, shape(part.value));
  emit_elementwise(*this, OP_SUB, view(part.value), *view(part.zero_point).reshaped(zero_point_shape(part)), centered);
  return centered;
}

Tensor Lowering::part_on_host(const Part& part, DType type) const {
  const auto elements = [&](ValueId value) { return convert(graph().constant(value)->tensor(), type); };
  if (part.zero_point == no_value) return elements(part.value);
  const std::array operands = {elements(part.value), elements(part.zero_point).reshaped(zero_point_shape(part))};
  return Op(Binary{BinaryKind::Sub}).evaluate(operands)[0];
}

View Lowering::packed(const std::string& form, const Shape& shape, const std::vector<Part>& parts) {
  std::vector<Part> given;
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(given),
               [](const Part& part) { return part.value != no_value; });
  const ValueId main = given.front().value;
  ValueIds sources;
  bool is_computed = false;
  for (const Part& part : parts) {
    for (const ValueId value : {part.value, part.zero_point}) {
      sources.push_back(value);
      is_computed = is_computed || (value != no_value && graph().constant(value) == nullptr);
    }
  }
  const bool halved = options_.half_storage && is_float32(main) && !needs_float32_[node_->outputs[0]];
  const DType type = halved ? DType::Float16 : device_type(dtype(main));

  if (is_computed) {
    View whole = temporary(type, shape);
    for (const Part& part : given) copy(part.from(part_on_device(part)), part.to(whole));
    return whole;
  }
  const auto make = [&] {
    Tensor whole = Tensor::uninitialized(type, shape);
    // NaN, so that a kernel that lets padding into its sums cannot pass a test.
    std::fill_n(whole.bytes(), whole.byte_size(), std::byte{0xff});
    for (const Part& part : given) {
      const Tensor source = part_on_host(part, type);
      copy_on_host(source.bytes(), part.from(View::dense({}, type, source.shape())), whole.bytes(),
                   part.to(View::dense({}, type, shape)));
    }
    return whole;
  };
  return derived(form, sources, type, shape, make);
}

View Lowering::derived(const std::string& form, const ValueIds& constants, DType dtype, const Shape& shape,
                       const std::function<Tensor()>& make) {
  std::vector<ConstantPtr> sources;
  for (const ValueId value : constants) sources.push_back(value == no_value ? nullptr : graph().value(value).constant);
  return adopt(
      memory_.weights(
          sources, format("{} {} {}", form, shape, dtype),
          name_of_weights(*std::ranges::find_if(constants, [](ValueId value) { return value != no_value; })), make),
      dtype, shape);
}

View Lowering::as_stored(ValueId constant) {
  const Tensor& storage = graph().constant(constant)->storage();
  // A table and the product that is tied to it are two constants with one storage, which their plans keep alive.
  const std::string form = format("as stored at {:#x}", reinterpret_cast<uintptr_t>(storage.bytes()));
  return adopt(memory_.weights({nullptr}, form, name_of_weights(constant), [&] { return storage; }), DType::UInt32,
               {storage.size() / 4});
}

void Lowering::write_through(const Node& update, const View& k, const View& v, const View& end) {
  schedule_.cache_writes.push_back({&update, {k.start.buffer, v.start.buffer, end.start.buffer}});
}

View Lowering::check(const Node& node, std::string_view complaint) {
  View word = temporary(DType::Int32, {});
  schedule_.checks.push_back({word.start.buffer, format("{}: {}", describe_node(node.op, node.origin), complaint)});
  return word;
}

void Lowering::copy(const View& from, const View& to) {
  if (to.size() > 0 && !from.same_elements(to)) emit_elementwise(*this, OP_COPY, from, {}, to);
}

void Lowering::add_dispatch(Variant variant, std::span<const std::byte> parameters, const Workload& load,
                            std::initializer_list<Binding> bindings) {
  if (load.threads == 0) return;
  Launch& launch = launches_.emplace_back();
  launch.step = step_count();
  launch.product = load.product;
  Dispatch& dispatch = launch.dispatch;
  std::memcpy(dispatch.parameters.data(), parameters.data(), parameters.size());
  dispatch.parameter_bytes = parameters.size();
  for (const Binding& binding : bindings) {
    if (!binding.view.start) continue;
    const size_t parameter = &binding.start - reinterpret_cast<const int*>(parameters.data());
    const size_t element_size = size_of(binding.view.dtype);
    dispatch.parameters[parameter] +=
        static_cast<int32_t>(binding.view.start.offset / static_cast<int64_t>(element_size));
    launch.uses.push_back({binding.slot, binding.view.start.buffer, element_size, parameter});
    variant.types |= type_code(binding.view.dtype) << (3 * binding.slot);
    if (binding.slot == Y && binding.view.dtype == DType::Float16 && saturates_) variant.flags |= SATURATE;
  }
  if (variant.code == &integer_code) variant.activation = std::exchange(variant.types, 0);
  dispatch.variant = variant;
  dispatch.groups = ceil_div(load.threads, GROUP_SIZE);
  dispatch.work_per_group = load.work_per_thread * GROUP_SIZE;
}

void Lowering::end_step(StepInfo step) {
  const bool is_idle = launches_.empty() || launches_.back().step != step_count();
  if (step.kernel.empty()) step.kernel = is_idle ? "view" : "copy";
  schedule_.steps.push_back({std::move(step)});
}

void Lowering::add_poison() {
  const View poison = filled(DType::Float32, NAN, {});
  std::vector<int> uploaded = schedule_.inputs;
  for (const Schedule::Check& check : schedule_.checks) uploaded.push_back(check.buffer);
  for (int buffer = 0; buffer < std::ssize(lifetimes()); ++buffer) {
    const Lifetime life = lifetimes()[buffer];
    const View words = View::dense({buffer, 0}, DType::Float32, {ceil_div(static_cast<int64_t>(life.bytes), 4)});
    const bool is_uploaded = std::count(uploaded.begin(), uploaded.end(), buffer) != 0;
    for (const int step : {is_uploaded ? step_count() : life.first, life.last + 1}) {
      if (life.bytes == 0 || step >= step_count()) continue;
      copy(poison.broadcast(words.shape), words);
      launches_.back().step = step;
      launches_.back().phase = Phase::Prepare;
    }
  }
  std::stable_sort(launches_.begin(), launches_.end(), [](const Launch& a, const Launch& b) {
    return std::pair(a.step, a.phase) < std::pair(b.step, b.phase);
  });
}

/// One block holds all if the device can bind that much. Otherwise the buffers are dealt out to ever more blocks.
void Lowering::place_activations() {
  schedule_.buffers.resize(lifetimes().size());
  schedule_.buffer_bytes.resize(lifetimes().size());
  std::vector<int> buffers;
  for (int buffer = 0; buffer < std::ssize(lifetimes()); ++buffer) {
    if (!schedule_.buffers[buffer].block) buffers.push_back(buffer);
  }
  std::vector<MemoryPlan> plans;
  const auto is_too_large = [&](const MemoryPlan& plan) { return plan.bytes > memory_.largest_block(); };
  do {
    std::vector<std::vector<Lifetime>> hands(plans.size() + 1 + plans.size() / 4);
    for (size_t i = 0; i < buffers.size(); ++i) hands[i % hands.size()].push_back(lifetimes()[buffers[i]]);
    plans.clear();
    for (const std::vector<Lifetime>& hand : hands) plans.push_back(plan_memory(hand, block_alignment));
  } while (plans.size() < buffers.size() && std::any_of(plans.begin(), plans.end(), is_too_large));

  for (size_t i = 0; i < buffers.size(); ++i) {
    const MemoryPlan& plan = plans[i % plans.size()];
    const Region arena = memory_.activations(i % plans.size(), plan.bytes);
    schedule_.buffers[buffers[i]] = {arena.block, arena.offset + plan.offsets[i / plans.size()]};
    schedule_.buffer_bytes[buffers[i]] = lifetimes()[buffers[i]].bytes;
  }
}

/// Only weights do, since no kernel may write to the block under an image that it reads.
bool Lowering::suits_image(const SizedBlock& block, int buffer) {
  return device_.kind == DeviceKind::Integrated && lifetimes()[buffer].bytes == 0 &&
         zero_header + block.bytes <= device_.features.largest_image;
}

void Lowering::resolve_launches() {
  Hazards hazards;
  for (Launch& launch : launches_) {
    Dispatch& dispatch = launch.dispatch;
    std::vector<Hazards::Use> ranges;
    for (const Launch::Use& use : launch.uses) {
      const Region& region = schedule_.buffers[use.buffer];
      dispatch.blocks[use.slot] = region.block->block.get();
      dispatch.parameters[use.parameter] += static_cast<int32_t>(region.offset / use.element_size);
      if (use.slot == B && launch.product && suits_image(*region.block, use.buffer))
        dispatch.variant.flags |= B_AS_IMAGE;
      ranges.push_back({dispatch.blocks[use.slot], region.offset, region.offset + schedule_.buffer_bytes[use.buffer],
                        use.slot == Y});
    }
    // Validation layers see only whole blocks, so a run that is being checked keeps every barrier.
    dispatch.waits = hazards.add(ranges) || options_.poison;
    std::replace(dispatch.blocks.begin(), dispatch.blocks.end() - 1, static_cast<Block*>(nullptr), dispatch.blocks[Y]);
    if (launch.product) schedule_.products.emplace(*launch.product, schedule_.dispatches.size());
    schedule_.dispatches.push_back(dispatch);
    schedule_.steps[launch.step].end_dispatch = schedule_.dispatches.size();
  }
  size_t end = 0;
  for (Schedule::Step& step : schedule_.steps) step.end_dispatch = end = std::max(end, step.end_dispatch);
}

}  // namespace plumb::gpu
