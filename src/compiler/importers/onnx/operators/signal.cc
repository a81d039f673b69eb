#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"
#include "runtime/ops/numeric.h"

namespace plumb::onnx {
namespace {

Results dft(OnnxNode& node) {
  Expr axis =
      node.opset() < 20 ? node.scalar(DType::Int64, static_cast<double>(node.integer("axis", 1))) : node.shape_input(2);
  if (!axis) axis = node.scalar(DType::Int64, -2);
  return node.input(0).apply(Dft{node.flag("inverse"), node.flag("onesided")}, {node.shape_input(1), axis});
}

Results stft(OnnxNode& node) {
  Expr signal = node.input(0);
  if (signal.rank() == 2) signal = signal.unsqueeze({2});
  const Expr step = node.shape_input(1).cast(DType::Int64).as_scalar();
  const Expr window = node.optional(2);
  const Expr length = node.has(3) ? node.shape_input(3).cast(DType::Int64)
                      : window    ? window.extent(0)
                                  : signal.extent(1);
  const Expr starts = ((signal.extent(1) - length + step) / step).iota() * step;
  Expr frames = signal.gather(1, starts.unsqueeze({1}) + length.iota());
  if (window) frames = frames * window.unsqueeze({1});
  return frames.apply(Dft{.onesided = node.flag("onesided", true)}, {{}, step.number(2)});
}

Expr window_of(OnnxNode& node, std::initializer_list<double> terms) {
  const Expr size = node.shape_input(0).cast(DType::Int64).as_scalar();
  return cosine_window(size, node.flag("periodic", true), terms).cast(node.dtype("output_datatype", DType::Float32));
}

Results hann_window(OnnxNode& node) { return window_of(node, {0.5, -0.5}); }
Results blackman_window(OnnxNode& node) { return window_of(node, {0.42, -0.5, 0.08}); }

Results hamming_window(OnnxNode& node) {
  if (node.opset() < 29) return window_of(node, {25.0 / 46, -21.0 / 46});
  return window_of(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)});
}

Results mel_weight_matrix(OnnxNode& node) {
  constexpr double corner_hertz = 700;
  const auto real = [&](size_t i) { return node.shape_input(i).cast(DType::Float64).as_scalar(); };
  // The mel scale is proportional to this.
  const auto pitch = [&](size_t i) { return (real(i) / corner_hertz + 1).unary(UnaryKind::Log); };
  const Expr edge_count = real(0) + 2;
  const Expr pitches = edge_count.iota() * ((pitch(4) - pitch(3)) / edge_count) + pitch(3);
  const Expr hertz = (pitches.unary(UnaryKind::Exp) - 1) * corner_hertz;
  const Expr edges = (hertz * (real(1) + 1) / real(2)).unary(UnaryKind::Floor);

  const Expr low = edges.slice(0, 0, -2);
  const Expr center = edges.slice(0, 1, -1);
  const Expr high = edges.slice(0, 2, INT64_MAX);
  const Expr bins = ((real(1) / 2).unary(UnaryKind::Floor) + 1).iota().unsqueeze({1});
  const Expr slopes =
      where(bins < center, (bins - low) / maximum(center - low, 1), (high - bins) / maximum(high - center, 1));
  return where(equal(bins, center), bins.number(1), maximum(slopes, 0))
      .cast(node.dtype("output_datatype", DType::Float32));
}

constexpr SourceOperator operators[] = {
    {"BlackmanWindow", 17, blackman_window},    {"DFT", 17, dft},
    {"HammingWindow", 17, hamming_window},      {"HannWindow", 17, hann_window},
    {"MelWeightMatrix", 17, mel_weight_matrix}, {"STFT", 17, stft},
};

}  // namespace

Family signal_operators() { return operators; }

}  // namespace plumb::onnx
