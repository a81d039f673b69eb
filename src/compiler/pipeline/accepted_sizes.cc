#include "compiler/pipeline/accepted_sizes.h"

#include <algorithm>
#include <set>

#include "compiler/files/fit.h"
#include "runtime/core/check.h"
#include "runtime/ops/builder.h"

namespace plumb {
namespace {

using Trial = std::vector<TrialInput>;

/// Free dimensions that take one size, because they share a symbol.
struct FreeSize {
  std::vector<std::pair<size_t, size_t>> places;  ///< Inputs and axes.
  bool is_batch = false;
  bool is_picture_side = false;

  void set(Trial& trial, int64_t size) const {
    for (const auto& [input, axis] : places) trial[input].shape.value()[axis] = size;
  }
};

std::vector<FreeSize> free_sizes(const Signature& signature) {
  std::vector<FreeSize> sizes;
  std::map<std::string, size_t> by_symbol;
  for (size_t input = 0; input < signature.inputs.size(); ++input) {
    const std::vector<Dimension> shape = signature.inputs[input].shape.value_or(std::vector<Dimension>());
    const std::optional<int> channels = image_channel_axis(declared_extents(signature.inputs[input]).value_or(Shape()));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].size >= 0) continue;
      const std::string& symbol = shape[axis].symbol;
      const size_t at = symbol.empty() ? sizes.size() : by_symbol.emplace(symbol, sizes.size()).first->second;
      if (at == sizes.size()) sizes.emplace_back();
      sizes[at].places.emplace_back(input, axis);
      sizes[at].is_batch = sizes[at].is_batch || (axis == 0 && shape.size() > 1);
      sizes[at].is_picture_side = channels && shape.size() == 4 && !sizes[at].is_batch;
    }
  }
  return sizes;
}

/// How far the shape rules get with some sizes.
struct Progress {
  NodeId nodes = -1;
  /// The extents that the failing node sees, of which one may be the size that it wants.
  std::set<int64_t> hints;
};

class SizeSearch {
 public:
  SizeSearch(const Signature& signature, const Graph& graph) : signature_(signature), graph_(graph) {}

  Trial run() {
    const Trial first = trial_inputs(signature_);
    const std::vector<FreeSize> sizes = free_sizes(signature_);
    if (sizes.empty() || std::ranges::any_of(first, [](const TrialInput& input) { return !input.shape; })) return first;
    const auto together = [&](int64_t size, const auto& picks) {
      Trial trial = best_.empty() ? first : best_;
      for (const FreeSize& free : sizes) {
        if (picks(free)) free.set(trial, size);
      }
      return trial;
    };
    const auto is_side = [](const FreeSize& free) { return free.is_picture_side; };
    const auto is_no_batch = [](const FreeSize& free) { return !free.is_batch; };
    // The sizes of the export's example stand, where the model has conditions.
    if (signature_.conditions.empty()) improves(together(224, is_side));
    if (!is_done()) improves(first);
    for (bool moved = true; moved && !is_done();) {
      moved = false;
      for (const int64_t size : candidates()) {
        if (moved || is_done()) break;
        const auto alone_or_the_others = [&](const FreeSize& one) {
          return improves(together(size, [&](const FreeSize& free) { return &free == &one; })) ||
                 improves(together(size, [&](const FreeSize& free) { return &free != &one && !free.is_batch; }));
        };
        moved = improves(together(size, is_side)) || improves(together(size, is_no_batch)) ||
                std::ranges::any_of(sizes, alone_or_the_others);
      }
    }
    // Otherwise the run says what does not fit.
    return progress_.nodes == graph_.node_count() ? best_ : first;
  }

 private:
  bool is_done() const { return progress_.nodes == graph_.node_count() || work_left_ <= 0; }

  Ints candidates() const {
    Ints sizes(progress_.hints.begin(), progress_.hints.end());
    for (const int64_t usual :
         {32, 64, 128, 224, 256, 192, 320, 384, 512, 640, 96, 112, 160, 299, 300, 416, 448, 1024, 4096, 16000})
      sizes.push_back(usual);
    for (int64_t small = 2; small < 64; ++small) sizes.push_back(small);
    return sizes;
  }

  bool improves(const Trial& trial) {
    InputShapes shapes;
    for (size_t i = 0; i < trial.size(); ++i) shapes[signature_.inputs[i].name] = trial[i].shape.value();
    if (is_done() || !tried_.insert(shapes).second) return false;
    const Progress progress = follow(shapes);
    if (progress.nodes <= progress_.nodes) return false;
    progress_ = progress;
    best_ = trial;
    return true;
  }

  Progress follow(const InputShapes& shapes) {
    constexpr int64_t most_elements = 1 << 24;
    Graph sized;
    Builder builder(sized);
    ValueIds mapped(graph_.value_count(), no_value);
    ValueIds inputs;
    Progress progress;
    work_left_ -= 1 + graph_.value_count() / 64;
    try {
      Signature conditions = signature_;
      settle_conditions(conditions, shapes);
      for (size_t i = 0; i < graph_.inputs().size(); ++i) {
        Type type = graph_.type(graph_.inputs()[i]);
        if (i < signature_.inputs.size()) type.shape = shapes.at(signature_.inputs[i].name);
        if (type.is_static() && type != graph_.type(graph_.inputs()[i]) && element_count(*type.shape) > most_elements)
          return {};
        mapped[graph_.inputs()[i]] = sized.add_input(type);
      }
      for (progress.nodes = 0; progress.nodes < graph_.node_count(); ++progress.nodes, --work_left_) {
        const Node& node = graph_.node(progress.nodes);
        inputs.clear();
        for (const ValueId input : node.inputs) {
          if (graph_.constant(input) != nullptr) mapped[input] = sized.add_constant(graph_.value(input).constant);
          inputs.push_back(input == no_value ? no_value : mapped[input]);
        }
        const ValueIds outputs = builder.add_node(node.op, inputs);
        for (size_t i = 0; i < node.outputs.size(); ++i) mapped[node.outputs[i]] = outputs.at(i);
      }
    } catch (const Error&) {
      for (const ValueId input : inputs) {
        for (int axis = 0; input != no_value && axis < sized.type(input).rank(); ++axis) {
          if (sized.type(input).dim(axis) > 1) progress.hints.insert(sized.type(input).dim(axis));
        }
      }
    }
    return progress;
  }

  const Signature& signature_;
  const Graph& graph_;
  Trial best_;
  Progress progress_;
  std::set<InputShapes> tried_;
  /// In nodes, for a search of a few seconds at most.
  int64_t work_left_ = 500'000;
};

}  // namespace

std::vector<TrialInput> accepted_inputs(const Signature& signature, const Graph& graph) {
  return SizeSearch(signature, graph).run();
}

}  // namespace plumb
