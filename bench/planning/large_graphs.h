#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace plumb::bench {

/// The graphs take one float32 input of shape [batch, graph_width].
constexpr int64_t graph_width = 8;
constexpr std::array<std::string_view, 5> graph_kinds = {"chain", "layers", "fan", "concats", "windows"};

/// An ONNX file of about `nodes` nodes:
/// - chain: elementwise nodes in a row;
/// - layers: dense layers with residual connections;
/// - fan: branches from the input, which one Concat joins;
/// - concats: each Concat appends a branch to the one before;
/// - windows: the same, but a Slice then drops the oldest columns.
std::string large_graph(std::string_view kind, int nodes);

}  // namespace plumb::bench
