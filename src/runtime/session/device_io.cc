#include "plumb/device_io.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/describe.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/splice.h"
#include "runtime/session/device_io.h"
#include "runtime/session/edge.h"
#include "runtime/session/model_access.h"

namespace plumb {
namespace {

bool is_quantized(const TensorInfo& info) {
  return info.quantization && !info.quantization->scale.empty() && is_integer(info.dtype);
}

ValueIds with_parameters(Builder& builder, ValueId x, const TensorInfo& info) {
  const auto& stored = info.quantization.value();
  std::vector<int32_t> zero_points = stored.zero_point;
  zero_points.resize(stored.scale.size());
  const Shape shape = stored.scale.size() == 1 ? Shape() : Shape{std::ssize(stored.scale)};
  return {x, builder.constant(Tensor::from(shape, stored.scale)),
          builder.constant(convert(Tensor::from(shape, zero_points), info.dtype))};
}

void declare_as_float(Network& network, std::string_view role, TensorInfo& info) {
  network.interface_changes.push_back(
      format("{} '{}' is float32, converted by the scale of its {}", role, info.name, info.dtype));
  info.dtype = DType::Float32;
  info.quantization.reset();
}

/// The stored answers belong to the old interface.
Model finished(Network network) {
  network.self_test = {};
  return make_model(std::move(network));
}

std::optional<size_t> position_of(const std::string& name, const std::vector<TensorInfo>& infos) {
  const auto found = std::find_if(infos.begin(), infos.end(), [&](const TensorInfo& it) { return it.is_called(name); });
  return found == infos.end() ? std::nullopt : std::optional<size_t>(found - infos.begin());
}

/// The axes of a row, and the elements from the start of one row to that of the next.
struct Rows {
  Shape axes;
  int64_t pitch = 0;

  int64_t length() const { return element_count(axes); }
  /// For a Reshape that keeps the axes up to `row_axis`.
  static Ints after(int row_axis, Ints extents) {
    extents.insert(extents.begin(), row_axis + 1, 0);
    return extents;
  }
};

/// Checks the request against `type`, and changes `info` to match.
Rows declare_rows(Network& network, std::string_view role, TensorInfo& info, const Type& type, int row_axis,
                  int64_t row_bytes) {
  Rows rows;
  if (info.shape && std::ssize(*info.shape) == type.rank() && row_axis >= 0) {
    for (int axis = row_axis + 1; axis < type.rank(); ++axis)
      rows.axes.push_back(std::max(type.dim(axis), (*info.shape)[axis].size));
  }
  if (rows.axes.empty() || rows.length() <= 0) {
    fail(ErrorCode::InvalidArgument, "{} '{}' {} has no rows of a fixed size along axis {}", role, info.name,
         describe_type(info), row_axis);
  }
  const auto width = static_cast<int64_t>(size_of(info.dtype));
  if (row_bytes % width != 0 || row_bytes / width < rows.length()) {
    fail(ErrorCode::InvalidArgument, "rows of {} '{}' must lie at least {} bytes apart, in steps of {}, not {}", role,
         info.name, rows.length() * width, width, row_bytes);
  }
  rows.pitch = row_bytes / width;
  info.shape->resize(row_axis + 1);
  info.shape->push_back({rows.pitch, {}});
  network.interface_changes.push_back(format("{} '{}' is {}, with padded rows", role, info.name, describe_type(info)));
  return rows;
}

void pad_input(Network& network, size_t position, int row_axis, int64_t row_bytes) {
  const Type inner = network.graph->type(network.graph->inputs()[position]);
  const Rows rows = declare_rows(network, "input", network.signature.inputs[position], inner, row_axis, row_bytes);
  Shape outer = inner.shape.value_or(Shape());
  outer.resize(row_axis + 1);
  outer.push_back(rows.pitch);
  const auto cut = [&](Builder& builder, ValueId x) {
    return builder.reshape(builder.slice(x, row_axis + 1, 0, rows.length()), Rows::after(row_axis, rows.axes));
  };
  network.graph =
      std::make_shared<const Graph>(with_input_adapted(*network.graph, position, {inner.dtype, outer}, cut));
}

/// With a Concat rather than a Pad, because a backend can let the last layer write into its part of one.
void pad_output(Network& network, size_t position, int row_axis, int64_t row_bytes) {
  const Type inner = network.graph->type(network.graph->outputs()[position]);
  const Rows rows = declare_rows(network, "output", network.signature.outputs[position], inner, row_axis, row_bytes);
  const auto extend = [&](Builder& builder, ValueId y) {
    if (rows.axes.size() > 1) y = builder.reshape(y, Rows::after(row_axis, {rows.length()}));
    const ValueId shape = builder.concat({builder.shape_of(y, 0, -1), builder.ints({rows.pitch - rows.length()})}, 0);
    return builder.concat({y, builder.add(Expand{}, {builder.scalar(inner.dtype, 0), shape})}, row_axis + 1);
  };
  network.graph = std::make_shared<const Graph>(with_output_adapted(*network.graph, position, extend));
}

}  // namespace

ValueId quantized_as(Builder& builder, ValueId real, const TensorInfo& info) {
  return builder.add(Quantize{info.dtype, info.quantization.value().axis.value_or(0)},
                     with_parameters(builder, real, info));
}

Model with_float_io(const Model& model) {
  return guarded([&] {
    Network network = network_of(model);
    Graph graph = *network.graph;
    for (size_t i = 0; i < network.signature.inputs.size(); ++i) {
      TensorInfo& info = network.signature.inputs[i];
      if (!is_quantized(info)) continue;
      graph = with_input_adapted(graph, i, {DType::Float32, graph.type(graph.inputs()[i]).shape},
                                 [&](Builder& builder, ValueId x) { return quantized_as(builder, x, info); });
      declare_as_float(network, "input", info);
    }
    for (size_t i = 0; i < network.signature.outputs.size(); ++i) {
      TensorInfo& info = network.signature.outputs[i];
      if (!is_quantized(info)) continue;
      graph = with_output_adapted(graph, i, [&](Builder& builder, ValueId y) {
        return builder.add(Dequantize{info.quantization->axis.value_or(0)}, with_parameters(builder, y, info));
      });
      declare_as_float(network, "output", info);
    }
    network.graph = std::make_shared<const Graph>(std::move(graph));
    return finished(std::move(network));
  });
}

Model with_padded_rows(const Model& model, const std::string& tensor, int row_axis, int64_t row_bytes) {
  return guarded([&] {
    Network network = network_of(model);
    Signature& signature = network.signature;
    if (const std::optional<size_t> input = position_of(tensor, signature.inputs)) {
      pad_input(network, *input, row_axis, row_bytes);
    } else if (const std::optional<size_t> output = position_of(tensor, signature.outputs)) {
      pad_output(network, *output, row_axis, row_bytes);
    } else {
      fail(ErrorCode::InvalidArgument, "there is no input or output '{}'; the inputs are {}, and the outputs {}",
           tensor, describe_tensors(signature.inputs), describe_tensors(signature.outputs));
    }
    return finished(std::move(network));
  });
}

}  // namespace plumb
