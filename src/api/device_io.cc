#include "plumb/device_io.h"

#include <algorithm>

#include "api/device_io.h"
#include "api/edge.h"
#include "api/internal.h"
#include "core/check.h"
#include "core/convert.h"
#include "ops/quantize.h"
#include "ops/splice.h"

namespace plumb {
namespace {

bool has_levels(const TensorInfo& info) {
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
      if (!has_levels(info)) continue;
      graph = with_input_adapted(graph, i, {DType::Float32, graph.type(graph.inputs()[i]).shape},
                                 [&](Builder& builder, ValueId x) { return quantized_as(builder, x, info); });
      declare_as_float(network, "input", info);
    }
    for (size_t i = 0; i < network.signature.outputs.size(); ++i) {
      TensorInfo& info = network.signature.outputs[i];
      if (!has_levels(info)) continue;
      graph = with_output_adapted(graph, i, [&](Builder& builder, ValueId y) {
        return builder.add(Dequantize{info.quantization->axis.value_or(0)}, with_parameters(builder, y, info));
      });
      declare_as_float(network, "output", info);
    }
    network.graph = std::make_shared<const Graph>(std::move(graph));
    return finished(std::move(network));
  });
}

Model with_padded_rows(const Model& model, const std::string& input, int row_axis, int64_t row_bytes) {
  return guarded([&] {
    Network network = network_of(model);
    std::vector<TensorInfo>& inputs = network.signature.inputs;
    const auto info =
        std::find_if(inputs.begin(), inputs.end(), [&](const TensorInfo& it) { return it.is_called(input); });
    if (info == inputs.end()) {
      fail(ErrorCode::InvalidArgument, "there is no input '{}'; the inputs are {}", input, describe_tensors(inputs));
    }
    const size_t position = info - inputs.begin();
    Shape outer = network.graph->type(network.graph->inputs()[position]).shape.value_or(Shape());
    const bool has_rows = info->shape && row_axis >= 0 && row_axis + 1 < std::ssize(outer);
    const int64_t row = has_rows ? element_count({outer.begin() + row_axis + 1, outer.end()}) : unknown_dim;
    if (row <= 0) {
      fail(ErrorCode::InvalidArgument, "input '{}' {} has no rows of a fixed size along axis {}", input,
           describe_type(*info), row_axis);
    }
    const auto width = static_cast<int64_t>(size_of(info->dtype));
    if (row_bytes % width != 0 || row_bytes / width < row) {
      fail(ErrorCode::InvalidArgument, "rows of input '{}' must lie at least {} bytes apart, in steps of {}, not {}",
           input, row * width, width, row_bytes);
    }
    Ints inner = outer;
    std::fill_n(inner.begin(), row_axis + 1, 0);
    outer.resize(row_axis + 1);
    outer.push_back(row_bytes / width);
    network.graph = std::make_shared<const Graph>(with_input_adapted(
        *network.graph, position, {info->dtype, outer},
        [&](Builder& builder, ValueId x) { return builder.reshape(builder.slice(x, row_axis + 1, 0, row), inner); }));
    info->shape->resize(row_axis + 1);
    info->shape->push_back({outer.back(), {}});
    network.interface_changes.push_back(format("input '{}' is {}, with padded rows", info->name, describe_type(*info)));
    return finished(std::move(network));
  });
}

}  // namespace plumb
