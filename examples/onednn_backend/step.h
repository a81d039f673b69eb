#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "layer.h"

namespace onednn {

/// One primitive, with its constants in the layouts that its kernel wants. Those are the step's blob: for each
/// constant, oneDNN's description of the layout and then the elements, both at multiples of 64 bytes.
class Step {
 public:
  /// Lays out the constants, or uses those of `saved` in place. Throws if `saved` has other layouts.
  Step(const dnnl::engine& engine, const plumb_plugin_graph& graph, std::optional<std::string_view> saved);

  std::string_view blob() const { return blob_; }
  void run(const void* const* inputs, void* const* outputs);

 private:
  struct alignas(64) Block {
    char bytes[64];
  };

  static size_t padded(size_t bytes) { return (bytes + sizeof(Block) - 1) / sizeof(Block) * sizeof(Block); }
  void bind_constants(const Layer& layer, std::optional<std::string_view> saved);

  dnnl::engine engine_;
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> memories_;  ///< By role.
  std::vector<std::pair<int, size_t>> inputs_;      ///< A role, and the position of its buffer in a run.
  std::vector<Block> storage_;
  std::string_view blob_;
};

}  // namespace onednn
