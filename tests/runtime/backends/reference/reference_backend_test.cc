#include "runtime/backends/reference/reference_backend.h"

#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

/// Keeps what each step reads and writes.
class Recorder final : public Observer {
 public:
  void before_step(const StepView& step) override {
    steps.push_back(step.info());
    for (const ValueId input : step.info().inputs) tensors.push_back(step.read(input));
  }
  void after_step(const StepView& step) override { tensors.push_back(step.read(step.info().outputs.front())); }

  std::vector<StepInfo> steps;
  std::vector<Tensor> tensors;
};

Tensor row(float a, float b) { return Tensor::from<float>({1, 2}, {a, b}); }

/// (x) -> (p * p, p), where p = x @ packed weights.
GraphPtr squared_product() {
  Graph graph;
  const ValueId x = graph.add_input({DType::Float32, Shape{1, 2}});
  const Tensor panels = pack(Packing::MatrixPanels, Tensor::from<float>({2, 2}, {1, 2, 3, 4}));
  const ValueId weights = graph.add_constant(std::make_shared<Constant>(Shape{2, 2}, Packing::MatrixPanels, panels));
  const ValueId product = graph.add_node(MatMul{}, {x, weights}).front();
  graph.add_output(graph.add_node(Binary{BinaryKind::Mul}, {product, product}).front());
  graph.add_output(product);
  return std::make_shared<Graph>(std::move(graph));
}

std::vector<Tensor> run(Program& program, const Tensor& x, Observer* observer = nullptr) {
  std::vector<Tensor> results = {row(0, 0), row(0, 0)};
  const std::vector inputs = {x.bytes()};
  const std::vector outputs = {results[0].bytes(), results[1].bytes()};
  program.run({inputs, outputs, nullptr, observer});
  return results;
}

TEST(ReferenceBackend, FillsEveryOutputOnEveryRun) {
  const auto backend = make_reference_backend();
  const auto program = backend->compile(squared_product());
  EXPECT_TRUE(tensors_match(run(*program, row(1, 0))[0], row(1, 4)));
  const std::vector<Tensor> second = run(*program, row(1, 1));
  EXPECT_TRUE(tensors_match(second[0], row(16, 36)));
  EXPECT_TRUE(tensors_match(second[1], row(4, 6)));
}

TEST(ReferenceBackend, ShowsEachNodeAsAStep) {
  const auto backend = make_reference_backend();
  Recorder recorder;
  run(*backend->compile(squared_product()), row(1, 1), &recorder);
  ASSERT_EQ(recorder.steps.size(), 2);
  EXPECT_EQ(recorder.steps[0].kernel, "reference.MatMul");
  EXPECT_EQ(recorder.steps[0].flops, 8);
  EXPECT_EQ(recorder.steps[1].nodes, std::vector<NodeId>{1});
  const std::vector want = {row(1, 1), row(4, 6), row(4, 6), row(16, 36)};
  ASSERT_EQ(recorder.tensors.size(), want.size());
  for (size_t i = 0; i < want.size(); ++i) EXPECT_TRUE(tensors_match(recorder.tensors[i], want[i]));
}

}  // namespace
}  // namespace plumb::test
