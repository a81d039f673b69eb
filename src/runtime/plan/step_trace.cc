#include "runtime/plan/step_trace.h"

#include "runtime/core/format.h"

namespace plumb {

std::string name_of_value(const Graph& graph, ValueId value) {
  const std::vector<SourceTensor>& sources = graph.value(value).sources;
  return sources.empty() ? to_string(graph.type(value)) : sources.front().name;
}

std::string name_of_step(const Graph& graph, const StepInfo& step) {
  std::string names;
  const SourceNode* previous = nullptr;
  for (const NodeId id : step.nodes) {
    for (const SourceNode& source : graph.node(id).origin) {
      if (previous != nullptr && *previous == source) continue;
      names += format("{}{}", names.empty() ? "" : "+", source.name.empty() ? source.op : source.name);
      previous = &source;
    }
  }
  return names.empty() && !step.nodes.empty() ? std::string(graph.node(step.nodes.front()).op.name()) : names;
}

void StepTracer::before_step(const StepView& step) {
  if (next_ != nullptr) next_->before_step(step);
  start_us_ = Trace::now_us();
}

void StepTracer::after_step(const StepView& step) {
  const StepInfo& info = step.info();
  Trace::Words words = {{"kernel", info.kernel}};
  if (!info.outputs.empty()) words.emplace_back("tensor", name_of_value(step.graph(), info.outputs.front()));
  trace_.span(start_us_, info.kernel == "copy" ? "repack" : "layer", name_of_step(step.graph(), info), words);
  if (next_ != nullptr) next_->after_step(step);
}

}  // namespace plumb
