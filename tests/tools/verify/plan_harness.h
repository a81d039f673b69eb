#pragma once

#include <functional>

#include "tools/verify/plan_check.h"

namespace plumb::test {

using Damage = std::function<void(const Node& node, std::span<Tensor> outputs)>;

/// The reference backend, with `damage` done to the results of its kernels.
std::unique_ptr<Backend> faulty_backend(Damage damage);
/// Damages the float result of the node that covers the source node `name`.
std::unique_ptr<Backend> faulty_at(const std::string& name, const std::function<void(std::span<float>)>& change);

/// Runs `shipped` on the backends, and judges it by `source`.
BackendReport check_against(const Graph& source, const std::vector<Tensor>& inputs, Graph shipped,
                            std::vector<std::unique_ptr<Backend>> backends);
BackendReport check_against(const Graph& source, const std::vector<Tensor>& inputs, Graph shipped,
                            std::unique_ptr<Backend> backend);

/// A chain of nodes, each named, whose output is NAME_out.
class Chain {
 public:
  explicit Chain(Tensor input) : input_(std::move(input)), last_(graph_.add_input(Type::of(input_))) {
    graph_.add_source(last_, {"x"});
  }

  void add(const std::string& name, const Op& op, const std::vector<Tensor>& constants = {}) {
    ValueIds inputs = {last_};
    for (const Tensor& constant : constants) inputs.push_back(graph_.add_constant(constant));
    last_ = graph_.add_node(op, inputs, {{name, std::string(op.name())}}).front();
    graph_.add_source(last_, {name + "_out"});
  }

  Graph graph() const {
    Graph whole = graph_;
    whole.add_output(last_);
    return whole;
  }

  BackendReport check(Graph shipped, std::unique_ptr<Backend> backend) const {
    return check_against(graph(), {input_}, std::move(shipped), std::move(backend));
  }

 private:
  Tensor input_;
  Graph graph_;
  ValueId last_;
};

}  // namespace plumb::test
