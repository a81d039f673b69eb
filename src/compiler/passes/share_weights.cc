#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "compiler/passes/optimize.h"
#include "compiler/passes/subgraphs.h"
#include "runtime/core/convert.h"
#include "runtime/graph/weight_panels.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"

namespace plumb {
namespace {

/// Smaller matrices stay in the caches, where expanding them would only cost time.
constexpr int64_t fewest_weights = 1 << 16;

enum class Use { Product, Table, Other };

class UseFinder final : public FieldVisitor {
 public:
  void search(const Graph& searched) {
    for (const Node& node : searched.nodes()) {
      node.op.visit(*this);
      const auto* gather = node.op.as<Gather>();
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const bool is_table = gather != nullptr && i == 0 && (gather->axis == 0 || gather->axis == -2);
        note(searched.constant(node.inputs[i]), node.op.as<MatMul>() != nullptr && i == 1 ? Use::Product
                                                : is_table                                ? Use::Table
                                                                                          : Use::Other);
      }
    }
    for (const ValueId output : searched.outputs()) note(searched.constant(output), Use::Other);
  }

  /// Of the large matrices, in the order of their first use.
  std::vector<const Constant*> matrices;
  std::map<const Constant*, Use> uses;

 private:
  void graph(std::string_view /*name*/, GraphPtr& value) override { search(*value); }

  void note(const Constant* constant, Use use) {
    if (constant == nullptr || constant->type().rank() != 2 || constant->type().dtype > DType::BFloat16 ||
        element_count(*constant->type().shape) < fewest_weights) {
      return;
    }
    const auto [known, is_new] = uses.emplace(constant, use);
    if (is_new) matrices.push_back(constant);
    if (known->second != use) known->second = Use::Other;
  }
};

/// In a format of floats that changes no weight.
ConstantPtr formatted(const Tensor& values, const Type& type, WeightElement element, bool is_transposed) {
  const WeightPanels panels = WeightPanels::of({.element = element, .is_transposed = is_transposed}, type);
  Tensor storage = Tensor::zeros(DType::UInt8, panels.storage_shape());
  panels.write_all(storage.bytes(), values.values<float>().data());
  return std::make_shared<Constant>(type, panels.format, std::move(storage));
}

class Sharer {
 public:
  explicit Sharer(const Graph& graph) {
    UseFinder finder;
    finder.search(graph);
    std::set<Shape> tables;
    std::set<Shape> products;
    for (const auto& [constant, use] : finder.uses) {
      const Type& type = constant->type();
      if (use == Use::Table) tables.insert({type.dim(1), type.dim(0)});
      if (use == Use::Product) products.insert(*type.shape);
    }
    for (const Constant* constant : finder.matrices) {
      const Type& type = constant->type();
      if (constant->format() != nullptr) share(*constant, *constant, true);
      if (constant->plain() != nullptr && finder.uses[constant] == Use::Product)
        format(*constant, false, tables.contains(*type.shape));
    }
    // The rows of a table in panels are slower to gather, which only a saved copy makes up for.
    for (const Constant* constant : finder.matrices) {
      const Type& type = constant->type();
      if (constant->plain() != nullptr && finder.uses[constant] == Use::Table &&
          products.contains({type.dim(1), type.dim(0)}))
        format(*constant, true, true);
    }
  }

  bool changes_any() const { return !replacements_.empty(); }

  Graph run(const Graph& graph) const {
    const auto replacement = [&](ValueId id) {
      const auto found = replacements_.find(graph.constant(id));
      return found != replacements_.end() ? found->second : nullptr;
    };
    return passes::with_constants_replaced(graph, replacement, [&](const Graph& subgraph) { return run(subgraph); });
  }

 private:
  void format(const Constant& constant, bool is_table, bool may_be_tied) {
    const Tensor values = convert(*constant.plain(), DType::Float32);
    const WeightElement element = narrowest_floats(values.values<float>());
    const bool fills_panels = constant.type().dim(is_table ? 0 : 1) >= panel_width;
    if (fills_panels && (element != WeightElement::Float32 || may_be_tied))
      share(constant, *formatted(values, constant.type(), element, is_table), !is_table);
  }

  /// Replaces `old` by `fresh` on the storage of its equal, or with `may_be_first` on its own.
  void share(const Constant& old, const Constant& fresh, bool may_be_first) {
    const Tensor& bytes = fresh.storage();
    std::vector<Tensor>& known = storages_[bytes.shape()];
    const auto equal = std::ranges::find_if(
        known, [&](const Tensor& other) { return std::memcmp(other.bytes(), bytes.bytes(), bytes.byte_size()) == 0; });
    if (equal == known.end() && !may_be_first) return;
    const Tensor storage = equal != known.end() ? *equal : known.emplace_back(bytes);
    replacements_[&old] = std::make_shared<Constant>(fresh.type(), *fresh.format(), storage);
  }

  std::map<Shape, std::vector<Tensor>> storages_;
  std::map<const Constant*, ConstantPtr> replacements_;
};

}  // namespace

Graph share_weights(const Graph& graph) {
  const Sharer sharer(graph);
  return sharer.changes_any() ? sharer.run(graph) : graph;
}

}  // namespace plumb
