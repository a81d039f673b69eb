#include "runtime/backends/plugin/saved_steps.h"

#include <cstring>

#include "runtime/artifact/container.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/format.h"

namespace plumb::plugin {
namespace {

struct StepHeader {
  uint64_t key = 0;
  uint64_t size = 0;
  std::array<uint64_t, 6> zeros{};
};

static_assert(sizeof(StepHeader) == artifact::alignment);

/// Computed once, however many plans hold the constant.
int64_t hash_of(const Constant& constant) {
  const Tensor& hash = constant.derived("plugin.hash", [&] {
    const Tensor& stored = constant.storage();
    return Tensor::scalar(static_cast<int64_t>(hash_bytes({stored.bytes(), stored.byte_size()})));
  });
  return hash.values<int64_t>()[0];
}

}  // namespace

uint64_t step_key(const Graph& graph, const StepInfo& step, bool float16) {
  std::string facts = float16 ? "fp16" : "fp32";
  // Values are numbered as they turn up, so the key does not depend on the rest of the graph.
  std::map<ValueId, size_t> numbers;
  const auto add = [&](const ValueIds& values) {
    for (const ValueId value : values) {
      const auto [number, is_new] = numbers.emplace(value, numbers.size());
      facts += format(" {}", number->second);
      if (!is_new || value == no_value) continue;
      facts += to_string(graph.type(value));
      if (const Constant* constant = graph.constant(value))
        facts += format("={}/{}", static_cast<int>(constant->packing()), hash_of(*constant));
    }
    facts += ';';
  };
  for (const NodeId id : step.nodes) {
    facts += to_string(graph.node(id).op);
    add(graph.node(id).inputs);
    add(graph.node(id).outputs);
  }
  add(step.outputs);
  return hash_bytes(std::as_bytes(std::span(facts)));
}

void append_step(std::vector<std::byte>& blob, uint64_t key, std::span<const std::byte> saved) {
  const StepHeader header{key, saved.size()};
  for (const artifact::Bytes piece :
       {artifact::Bytes(std::as_bytes(std::span(&header, 1))), saved, artifact::padding_after(saved.size())})
    blob.insert(blob.end(), piece.begin(), piece.end());
}

std::optional<SavedSteps> read_steps(std::span<const std::byte> blob) {
  if (blob.size() % artifact::alignment != 0) return std::nullopt;
  SavedSteps steps;
  while (!blob.empty()) {
    StepHeader header;
    std::memcpy(&header, blob.data(), sizeof header);
    blob = blob.subspan(sizeof header);
    if (header.size > blob.size()) return std::nullopt;
    steps[header.key] = blob.first(header.size);
    blob = blob.subspan(header.size + artifact::padding_after(header.size).size());
  }
  return steps;
}

}  // namespace plumb::plugin
