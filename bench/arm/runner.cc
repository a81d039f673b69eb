// bench_arm MODEL.plumb PRECISION ISA RUNS STEPS.txt <inputs >outputs: runs an artifact on one thread, with the marks
// that count_loops.cc looks for. Each step of the first run is marked, and gets a line in STEPS.txt. Each later run is
// marked as a whole. Tensors travel as for run_artifact.

#include <unistd.h>

#include <fstream>

#include "../../tests/libraries/tensor_stream.h"
#include "runtime/plan/step_trace.h"
#include "runtime/session/session_access.h"

namespace {

void mark() { static_cast<void>(getppid()); }

/// A trace would do, but it formats names between a step's end and its callback.
class StepMarker final : public plumb::Observer {
 public:
  explicit StepMarker(const char* path) : steps_(path) {}

  void before_step(const plumb::StepView& /*step*/) override { mark(); }

  void after_step(const plumb::StepView& step) override {
    mark();
    const plumb::StepInfo& info = step.info();
    steps_ << info.kernel << '\t' << static_cast<int64_t>(info.flops) << '\t' << shapes(step.graph(), info.inputs)
           << " -> " << shapes(step.graph(), info.outputs) << '\t' << name_of_step(step.graph(), info) << '\n';
  }

 private:
  static std::string shapes(const plumb::Graph& graph, const plumb::ValueIds& values) {
    return values.empty() ? "" : to_string(graph.type(values.front()));
  }

  std::ofstream steps_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: bench_arm MODEL.plumb PRECISION ISA RUNS STEPS.txt <in >out");
  const plumb::Model model = plumb::Model::open(argv[1]);
  plumb::SessionOptions options = {.threads = 1, .isa = argv[3]};
  if (std::string_view(argv[2]) == "fp16") options.precision = plumb::Precision::Float16;
  plumb::Session session(model, options);
  const std::vector<plumb::Tensor> inputs = model.arrange_inputs(plumb::test::read_inputs());
  std::vector<plumb::Tensor> outputs(model.signature().outputs.size());

  session.prepare(inputs);
  StepMarker marker(argv[5]);
  run_observed(session, inputs, outputs, marker);
  for (int run = 1; run < std::stoi(argv[4]); ++run) {
    session.reset_variables();
    mark();
    session.run_into(inputs, outputs);
    mark();
  }
  for (size_t i = 0; i < outputs.size(); ++i) plumb::test::write_output(model.signature().outputs[i].name, outputs[i]);
  std::cerr << session.isa() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
