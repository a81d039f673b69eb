#include "runtime/plan/partition.h"

#include <algorithm>
#include <set>

#include "runtime/core/check.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/flops.h"
#include "runtime/ops/generate.h"

namespace plumb {
namespace {

/// The position of the first backend for which `refusal_of` gives no reason.
template <class Refusal>
int choose_backend(const Node& node, Backends backends, Placement& placement, Refusal refusal_of) {
  std::string reasons;
  for (int i = 0; i < std::ssize(backends); ++i) {
    const std::string name(backends[i]->name());
    if (const std::optional<std::string> refusal = refusal_of(*backends[i])) {
      reasons += format("{}{}: {}", reasons.empty() ? "" : "; ", name, *refusal);
      continue;
    }
    ++placement.nodes_by_backend[name];
    if (i > 0) {
      const SourceNode source = node.origin.empty() ? SourceNode{"", std::string(node.op.name())} : node.origin.front();
      placement.fallbacks.push_back({source.name, source.op, name, reasons});
    }
    return i;
  }
  fail(ErrorCode::Unsupported, "{} runs on none of the listed backends ({}); allow fallback or list cpu",
       describe_node(node.op, node.origin), reasons);
}

std::optional<std::string> pin_of(const Graph& graph, const Node& node, const PinnedNames& pinned) {
  if (pinned.empty()) return std::nullopt;
  for (const std::string& name : pin_names_of(graph, node)) {
    if (pinned.contains(name)) return format("'{}' is pinned to the CPU", name);
  }
  return std::nullopt;
}

/// Puts each node in the earliest piece of its backend that comes no sooner than its inputs. Dead nodes get -1.
/// Those marked in `unprofitable` stay on the host.
std::vector<int> assign_pieces(const Graph& graph, Backends backends, const PinnedNames& pinned,
                               const std::vector<bool>& unprofitable, Placement& placement,
                               std::vector<Partition>& pieces) {
  std::vector<int> piece_of(graph.node_count(), -1);
  std::vector<std::vector<int>> pieces_by_backend(backends.size());
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!live[id]) continue;
    const Node& node = graph.node(id);
    const int backend = choose_backend(node, backends, placement, [&](const Backend& candidate) {
      std::optional<std::string> refusal = candidate.name() == "cpu" ? std::nullopt : pin_of(graph, node, pinned);
      if (!refusal) refusal = candidate.refusal(graph, node);
      if (!refusal && unprofitable[id] && !candidate.on_host())
        refusal = "its piece of the graph has too little work to pay for the transfers";
      return refusal;
    });
    int earliest = 0;
    for (const ValueId input : node.inputs) {
      if (graph.producer(input) != nullptr) earliest = std::max(earliest, piece_of[graph.value(input).producer]);
    }
    std::vector<int>& own = pieces_by_backend[backend];
    if (own.empty() || own.back() < earliest) {
      own.push_back(static_cast<int>(pieces.size()));
      pieces.push_back({backends[backend].get()});
    }
    piece_of[id] = *std::lower_bound(own.begin(), own.end(), earliest);
  }
  return piece_of;
}

bool outputs_are_distinct_results(const Graph& graph) {
  ValueIds outputs = graph.outputs();
  std::sort(outputs.begin(), outputs.end());
  return std::adjacent_find(outputs.begin(), outputs.end()) == outputs.end() &&
         std::all_of(outputs.begin(), outputs.end(), [&](ValueId output) { return graph.producer(output) != nullptr; });
}

/// For each value, whether the caller or another piece than its own reads it.
std::vector<bool> find_exports(const Graph& graph, const std::vector<int>& piece_of) {
  std::vector<bool> exported(graph.value_count());
  for (const ValueId output : graph.outputs()) exported[output] = true;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (piece_of[id] < 0) continue;
    for (const ValueId input : graph.node(id).inputs) {
      if (graph.producer(input) != nullptr && piece_of[graph.value(input).producer] != piece_of[id]) {
        exported[input] = true;
      }
    }
  }
  return exported;
}

/// For each node, whether its piece costs more in transfers than its device saves.
std::vector<bool> find_unprofitable(const Graph& graph, const std::vector<Partition>& pieces,
                                    const std::vector<int>& piece_of) {
  std::vector<double> flops(pieces.size());
  std::vector<std::set<ValueId>> crossing(pieces.size());
  const std::vector<bool> exported = find_exports(graph, piece_of);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const int piece = piece_of[id];
    if (piece < 0) continue;
    const Node& node = graph.node(id);
    flops[piece] += count_flops(graph, node);
    for (const ValueId input : node.inputs) {
      if (input == no_value || graph.constant(input) != nullptr) continue;
      if (graph.producer(input) == nullptr || piece_of[graph.value(input).producer] != piece)
        crossing[piece].insert(input);
    }
    for (const ValueId output : node.outputs) {
      if (exported[output]) crossing[piece].insert(output);
    }
  }
  std::vector<bool> pays(pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    double bytes = 0;
    for (const ValueId value : crossing[i])
      bytes += static_cast<double>(checked_byte_size(graph.type(value).dtype, *graph.type(value).shape));
    const auto* cost = dynamic_cast<const TransferCost*>(pieces[i].backend);
    pays[i] = cost == nullptr || cost->pays_for(flops[i], bytes);
  }
  std::vector<bool> unprofitable(graph.node_count());
  for (NodeId id = 0; id < graph.node_count(); ++id) unprofitable[id] = piece_of[id] >= 0 && !pays[piece_of[id]];
  return unprofitable;
}

void extract(const Graph& whole, const std::vector<NodeId>& nodes, const std::vector<bool>& exported,
             Partition& piece) {
  auto graph = std::make_shared<Graph>();
  ValueMap map(whole, *graph);
  for (const NodeId id : nodes) {
    const Node& node = whole.node(id);
    for (const ValueId input : node.inputs) {
      if (input == no_value || map.has(input) || whole.constant(input) != nullptr) continue;
      map.copy_as_input(input);
      piece.inputs.push_back(input);
    }
    map.copy_node(node);
    for (const ValueId output : node.outputs) {
      if (!exported[output]) continue;
      graph->add_output(map.get(output));
      piece.outputs.push_back(output);
    }
  }
  piece.graph = std::move(graph);
}

}  // namespace

std::vector<std::string> pin_names_of(const Graph& graph, const Node& node) {
  std::vector<std::string> names;
  for (const SourceNode& source : node.origin) names.push_back(source.name);
  for (const ValueId output : node.outputs) {
    for (const SourceTensor& source : graph.value(output).sources) names.push_back(source.name);
  }
  std::erase(names, "");
  return names;
}

std::vector<Partition> partition_graph(const GraphPtr& graph, Backends backends, const PinnedNames& pinned,
                                       Placement& placement) {
  std::vector<Partition> pieces;
  const Placement before = placement;
  std::vector<int> piece_of =
      assign_pieces(*graph, backends, pinned, std::vector<bool>(graph->node_count()), placement, pieces);
  const auto is_on_host = [](const Partition& piece) { return piece.backend->on_host(); };
  if (pieces.size() > 1 && std::any_of(pieces.begin(), pieces.end(), is_on_host)) {
    const std::vector<bool> unprofitable = find_unprofitable(*graph, pieces, piece_of);
    placement = before;
    pieces.clear();
    piece_of = assign_pieces(*graph, backends, pinned, unprofitable, placement, pieces);
  }
  const bool all_in_one = pieces.size() == 1 && std::find(piece_of.begin(), piece_of.end(), -1) == piece_of.end();
  if (all_in_one && outputs_are_distinct_results(*graph)) {
    return {{pieces.front().backend, graph, graph->inputs(), graph->outputs()}};
  }
  std::vector<std::vector<NodeId>> nodes(pieces.size());
  for (NodeId id = 0; id < graph->node_count(); ++id) {
    if (piece_of[id] >= 0) nodes[piece_of[id]].push_back(id);
  }
  const std::vector<bool> exported = find_exports(*graph, piece_of);
  for (size_t i = 0; i < pieces.size(); ++i) extract(*graph, nodes[i], exported, pieces[i]);
  return pieces;
}

const Backend& place_on_host(const Node& node, Backends backends, Placement& placement) {
  return *backends[choose_backend(node, backends, placement, [&](const Backend& backend) -> std::optional<std::string> {
    if (backend.on_host()) return std::nullopt;
    return node.op.as<Random>() != nullptr ? "random numbers are drawn on the host"
                                           : "the size of its result depends on the data";
  })];
}

}  // namespace plumb
