#include "plan_harness.h"

#include <algorithm>
#include <optional>

#include "runtime/backends/reference/reference_backend.h"
#include "runtime/core/format.h"
#include "runtime/plan/executor.h"

namespace plumb::test {
namespace {

/// Shows an observer the honest graph while another one runs.
class Disguise final : public Observer, public StepView {
 public:
  Disguise(const Graph& honest, Observer& observer) : honest_(honest), observer_(observer) {}
  void before_step(const StepView& step) override { observer_.before_step(wrap(step)); }
  void after_step(const StepView& step) override { observer_.after_step(wrap(step)); }
  std::string_view backend() const override { return "faulty"; }
  const Graph& graph() const override { return honest_; }
  const StepInfo& info() const override { return step_->info(); }
  Tensor read(ValueId value) const override { return step_->read(value); }

 private:
  const StepView& wrap(const StepView& step) {
    step_ = &step;
    return *this;
  }

  const Graph& honest_;
  Observer& observer_;
  const StepView* step_ = nullptr;
};

struct DamagedOp {
  static constexpr std::string_view name = "Damaged";
  Node node;
  Damage damage;

  Types infer(const Operands& in) const { return node.op.infer(in); }
  void reference(const Inputs& in, Outputs out) const {
    const std::vector<Tensor> results = node.op.evaluate(in.all());
    std::transform(results.begin(), results.end(), out.begin(), [](const Tensor& result) { return result.clone(); });
    damage(node, out);
  }
};

class FaultyBackend final : public Backend {
 public:
  explicit FaultyBackend(Damage damage) : damage_(std::move(damage)) {}
  std::string_view name() const override { return "faulty"; }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override { return {}; }

  std::unique_ptr<Program> compile(GraphPtr honest) override {
    // Values are added in their old order, so that they keep their ids.
    auto damaged = std::make_shared<Graph>();
    while (damaged->value_count() < honest->value_count()) {
      const ValueId id = damaged->value_count();
      if (const Node* node = honest->producer(id)) {
        Types types;
        for (const ValueId output : node->outputs) types.push_back(honest->type(output));
        damaged->add_typed_node(DamagedOp{*node, damage_}, node->inputs, types, node->origin);
      } else if (honest->constant(id) != nullptr) {
        damaged->add_constant(honest->value(id).constant);
      } else {
        damaged->add_input(honest->type(id));
      }
    }
    for (const ValueId output : honest->outputs()) damaged->add_output(output);
    return std::make_unique<DisguisedProgram>(std::move(honest), inner_->compile(damaged));
  }

 private:
  struct DisguisedProgram final : Program {
    DisguisedProgram(GraphPtr graph, std::unique_ptr<Program> program)
        : honest(std::move(graph)), inner(std::move(program)) {}
    size_t arena_bytes() const override { return inner->arena_bytes(); }
    void run(const RunArguments& arguments) override {
      Disguise disguise(*honest, *arguments.observer);
      inner->run({arguments.inputs, arguments.outputs, arguments.arena, &disguise});
    }

    GraphPtr honest;
    std::unique_ptr<Program> inner;
  };

  Damage damage_;
  std::unique_ptr<Backend> inner_ = make_reference_backend();
};

}  // namespace

std::unique_ptr<Backend> faulty_backend(Damage damage) { return std::make_unique<FaultyBackend>(std::move(damage)); }

std::unique_ptr<Backend> faulty_at(const std::string& name, const std::function<void(std::span<float>)>& change) {
  return std::make_unique<FaultyBackend>([=](const Node& node, std::span<Tensor> outputs) {
    const auto is_named = [&](const SourceNode& source) { return source.name == name; };
    if (std::any_of(node.origin.begin(), node.origin.end(), is_named)) change(outputs[0].values<float>());
  });
}

BackendReport check_against(const Graph& source, const std::vector<Tensor>& inputs, Graph shipped,
                            std::unique_ptr<Backend> backend) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::move(backend));
  return check_against(source, inputs, std::move(shipped), std::move(backends));
}

BackendReport check_against(const Graph& source, const std::vector<Tensor>& inputs, Graph shipped,
                            std::vector<std::unique_ptr<Backend>> backends) {
  Executor executor(std::make_shared<Graph>(std::move(shipped)), std::move(backends));
  std::vector<OutputPair> pairs;
  for (size_t i = 0; i < source.outputs().size(); ++i) pairs.push_back({format("output{}", i), i, i});
  const auto run = [&](Observer& observer) {
    std::vector<Tensor> outputs(pairs.size());
    executor.run(inputs, outputs, &observer);
    return outputs;
  };
  return check_plan(run, Truth(source, inputs), pairs);
}

}  // namespace plumb::test
