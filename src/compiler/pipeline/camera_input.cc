#include "compiler/pipeline/camera_input.h"

#include <algorithm>
#include <cmath>

#include "compiler/files/fit.h"
#include "compiler/files/frame_place.h"
#include "compiler/importers/conditions.h"
#include "compiler/pipeline/frame_inputs.h"
#include "compiler/pipeline/input_conditions.h"
#include "compiler/pipeline/pixel_formats.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/graph/copy.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/splice.h"
#include "runtime/session/device_io.h"
#include "runtime/session/inputs.h"

namespace plumb {
namespace {

ValueId floats(Builder& builder, Shape shape, std::span<const double> values) {
  return builder.constant(Tensor::from(std::move(shape), std::vector<float>(values.begin(), values.end())));
}

void check_normalization(const InputFormat& format, int64_t channels) {
  for (const auto& [values, what] : {std::pair(&format.mean, "mean"), {&format.deviation, "standard deviation"}}) {
    const bool divides = values == &format.deviation;
    if (std::ranges::any_of(*values, [&](double value) { return !std::isfinite(value) || (divides && value == 0); }))
      fail(ErrorCode::InvalidArgument, "the {} holds 0 or is not finite", what);
    if (values->size() > 1 && std::ssize(*values) != channels) {
      fail(ErrorCode::InvalidArgument, "the {} has {} values, which is neither one nor one per channel", what,
           values->size());
    }
  }
}

ValueId normalize(Builder& builder, ValueId x, const InputFormat& format, int axis) {
  const Type type = builder.type(x);
  check_normalization(format, axis < type.rank() ? type.dim(axis) : 1);
  x = builder.cast(x, DType::Float32);
  for (const auto& [values, kind] : {std::pair(&format.mean, BinaryKind::Sub), {&format.deviation, BinaryKind::Div}}) {
    Shape shape(values->size() > 1 ? type.rank() - axis : 0, 1);
    if (!shape.empty()) shape[0] = std::ssize(*values);
    if (!values->empty()) x = builder.binary(kind, x, floats(builder, shape, *values));
  }
  return x;
}

ValueId normalize_in_place(Builder& builder, ValueId x, const InputFormat& format) {
  const Type type = builder.type(x);
  const auto channels = std::max(std::ssize(format.mean), std::ssize(format.deviation));
  return normalize(builder, x, format, type.rank() > 1 && type.dim(1) == channels ? 1 : std::max(type.rank() - 1, 0));
}

/// For each of the model's channels, the byte of a pixel that it equals. Nothing if any is a mixture.
std::optional<Ints> picked_bytes(const std::vector<double>& matrix, int64_t channels) {
  Ints picks(channels);
  for (int64_t i = 0; i < std::ssize(matrix); ++i) {
    if (matrix[i] != 0 && matrix[i] != 1) return std::nullopt;
    if (matrix[i] == 1) picks[i % channels] = i / channels;
  }
  return picks;
}

/// For whole pixels that keep their size, which may be free. Later passes can fold these nodes into the first layer.
ValueId convert_pixels(Builder& builder, ValueId x, const InputFormat& format, int64_t channels) {
  x = builder.cast(format.planar ? builder.transpose(x, {0, 2, 3, 1}) : x, DType::Float32);
  const std::vector<double> matrix = colour_matrix(format, channels);
  const int64_t bytes = std::min<int64_t>(builder.type(x).dim(3), 3);
  if (builder.type(x).dim(3) > bytes) x = builder.slice(x, 3, 0, bytes);
  if (const std::optional<Ints> picks = picked_bytes(matrix, channels)) {
    if (*picks != identity_permutation(static_cast<int>(bytes))) x = builder.add(Gather{3}, {x, builder.ints(*picks)});
  } else {
    const ValueId weights = floats(builder, {bytes, channels}, std::span(matrix).first(bytes * channels));
    x = builder.add(MatMul{}, {x, weights, floats(builder, {channels}, std::span(matrix).last(channels))});
    x = builder.unary(UnaryKind::Clip, x, 0, 255);
  }
  return normalize(builder, x, format, 3);
}

struct Preprocessed {
  ValueId image = no_value;
  ValueId to_frame = no_value;  ///< Only with resizing.
};

Preprocessed sample_frame(Builder& builder, const ValueIds& planes, const InputFormat& format,
                          const SourceImage& image) {
  check_normalization(format, image.channels);
  const auto per_channel = [&](const std::vector<double>& values, double fallback) {
    return values.size() > 1 ? values : std::vector<double>(image.channels, values.empty() ? fallback : values[0]);
  };
  SampleFrame op{.height = image.height.size,
                 .width = image.width.size,
                 .colours = colour_matrix(format, image.channels),
                 .padding = per_channel({}, format.pad_value),
                 .mean = per_channel(format.mean, 0),
                 .deviation = per_channel(format.deviation, 1)};
  if (format.model_channels == ChannelOrder::Yuv) std::fill(op.padding.begin() + 1, op.padding.end(), 128);
  // OpenCV raises luma below the video range to black. Without resizing, models keep the plain formula of BT.601.
  if (format.resize != Resizing::None) op.least_level = black_level(format.pixels);
  const auto [a, b, c] = split_frame(builder, planes, format);
  const ValueId frame = builder.shape_of(a, 1, 3);
  const ValueId place = place_frame(builder, format.resize, frame, {op.height, op.width});
  return {builder.add(op, {a, b, c, place}),
          format.resize == Resizing::None ? no_value : mapping_to_frame(builder, frame, place)};
}

/// From the camera's bytes to `inner`, the input that the graph has.
Preprocessed preprocess(Builder& builder, const ValueIds& planes, const TensorInfo& inner, const InputFormat& format) {
  builder.set_origin({{inner.name, "InputFormat"}});
  Preprocessed result;
  ValueId& x = result.image;
  if (format.pixels == PixelFormat::Unchanged) {
    x = normalize_in_place(builder, planes[0], format);
  } else {
    const SourceImage image = SourceImage::of(inner);
    result = format.resize != Resizing::None || shares_chroma(format.pixels)
                 ? sample_frame(builder, planes, format, image)
                 : Preprocessed{convert_pixels(builder, planes[0], format, image.channels)};
    if (image.channels_first) x = builder.transpose(x, {0, 3, 1, 2});
  }
  // Resized pixels are not whole numbers, and a Cast would round them all down.
  if (!inner.quantization && !is_float(inner.dtype)) x = builder.unary(UnaryKind::Round, x);
  x = inner.quantization ? quantized_as(builder, x, inner) : builder.cast(x, inner.dtype);
  return result;
}

size_t position_of(const std::string& name, const Signature& signature) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (signature.inputs[i].is_called(name)) return i;
  }
  fail(ErrorCode::InvalidArgument, "an input format is given for '{}', but the inputs are {}", name,
       describe_tensors(signature.inputs));
}

std::string describe_steps(const InputFormat& format) {
  std::string text(enum_name(format.pixels));
  if (format.resize != Resizing::None) text += plumb::format(", {}", enum_name(format.resize));
  for (size_t i = 0; i < format.mean.size(); ++i)
    text += plumb::format("{}{:g}", i == 0 ? ", mean " : ",", format.mean[i]);
  for (size_t i = 0; i < format.deviation.size(); ++i)
    text += plumb::format("{}{:g}", i == 0 ? ", std " : ",", format.deviation[i]);
  return text;
}

/// For each axis of the camera's first tensor, the axis of `source` that it stands for, or -1.
Ints source_axes(TensorInfo source, const InputFormat& format) {
  std::vector<Dimension>& dimensions = source.shape.value();
  for (size_t axis = 0; axis < dimensions.size(); ++axis) dimensions[axis].symbol = std::to_string(axis);
  const TensorInfo camera = frame_inputs(source, format)[0];
  Ints axes;
  for (const Dimension& dimension : camera.shape.value())
    axes.push_back(dimension.symbol.empty() ? -1 : std::stoll(dimension.symbol));
  return axes;
}

/// The first plane takes the input's position. Other planes and the mapping come last among those of the signature.
Graph behind_preprocessing(const Network& network, size_t position, const std::vector<TensorInfo>& planes,
                           const InputFormat& format) {
  const Graph& graph = *network.graph;
  Graph result;
  ValueMap map(graph, result);
  ValueIds bytes;
  const auto add_plane = [&] {
    bytes.push_back(result.add_input({planes[bytes.size()].dtype, declared_extents(planes[bytes.size()])}));
  };
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    if (i == position) {
      add_plane();
    } else {
      map.copy_as_input(graph.inputs()[i]);
    }
    while (i + 1 == network.signature.inputs.size() && bytes.size() < planes.size()) add_plane();
  }
  Builder builder(result);
  const Preprocessed preprocessed = preprocess(builder, bytes, network.signature.inputs[position], format);
  map.set(graph.inputs()[position], preprocessed.image);
  for (const Node& node : graph.nodes())
    map.set(node.outputs, result.add_node(node.op, map.get(node.inputs), node.origin));
  ValueIds outputs = map.get(graph.outputs());
  if (preprocessed.to_frame != no_value)
    outputs.insert(outputs.begin() + std::ssize(network.signature.outputs), preprocessed.to_frame);
  for (const ValueId output : outputs) result.add_output(output);
  return result;
}

void check_name_is_new(const std::string& name, const Signature& signature) {
  for (const auto* list : {&signature.inputs, &signature.overridable, &signature.outputs}) {
    if (std::ranges::any_of(*list, [&](const TensorInfo& info) { return info.is_called(name); }))
      fail(ErrorCode::InvalidArgument, "the format adds '{}', but the model already has a tensor of that name", name);
  }
}

void apply_input_format(Network& network, size_t position, const TensorInfo& source, const InputFormat& wanted) {
  Signature& signature = network.signature;
  const TensorInfo input = signature.inputs[position];
  if (!is_float(input.dtype) && !input.quantization && !(wanted.mean.empty() && wanted.deviation.empty())) {
    fail(ErrorCode::InvalidArgument, "it is {} without a scale, which cannot hold normalised values", input.dtype);
  }
  const std::vector<TensorInfo> planes = frame_inputs(source, wanted);
  network.graph = std::make_shared<const Graph>(behind_preprocessing(network, position, planes, wanted));
  // int8 inputs end here, inside the model.
  std::erase_if(network.interface_changes, [&](const std::string& change) {
    return change.starts_with(format("input '{}' is int8", input.name));
  });
  network.interface_changes.push_back(
      format("input '{}' is {} and preprocessed by the model ({}); the source declares {}", input.name,
             wanted.separate_planes ? describe_tensors(planes) : describe_type(planes[0]), describe_steps(wanted),
             describe_type(source)));
  record_input_format(network.provenance, input.name, wanted);

  std::vector<uint32_t> positions;
  for (const TensorInfo& plane : planes) {
    if (wanted.separate_planes) check_name_is_new(plane.name, signature);
    positions.push_back(static_cast<uint32_t>(positions.empty() ? position : signature.inputs.size()));
    (positions.size() == 1 ? signature.inputs[position] : signature.inputs.emplace_back()) = plane;
  }
  if (wanted.pixels != PixelFormat::Unchanged) move_condition_axes(signature, position, source_axes(source, wanted));
  for (SizeFormula& condition : frame_conditions(wanted, positions)) add_condition(signature, std::move(condition));
  if (wanted.resize == Resizing::None) return;
  const std::string mapping = input.name + "_to_frame";
  check_name_is_new(mapping, signature);
  signature.outputs.push_back({mapping, DType::Float32, std::vector<Dimension>{{4, {}}}});
  network.interface_changes.push_back(
      format("output '{}' is added: scale x, scale y, offset x and offset y, from the pixels of the source's input to "
             "those of the frame",
             mapping));
}

Tensor evaluate(const Tensor& tensor, const Adapter& adapt) {
  Graph graph;
  Builder builder(graph);
  graph.add_output(adapt(builder, graph.add_input(Type::of(tensor))));
  return interpret(graph, std::array{tensor})[0];
}

/// Readers of samples give a leading axis of 1, or none, by the rank of the source's input.
Tensor with_rank_of(const TensorInfo& frame, const Tensor& given) {
  Shape shape = given.shape();
  const size_t rank = frame.shape ? frame.shape->size() : shape.size();
  if (shape.size() + 1 == rank) shape.insert(shape.begin(), 1);
  if (shape.size() == rank + 1 && shape[0] == 1) shape.erase(shape.begin());
  return given.reshaped(shape);
}

}  // namespace

void apply_input_formats(Network& network, const Signature& source, const InputFormats& formats) {
  for (const auto& [name, wanted] : formats) {
    const size_t position = position_of(name, source);
    try {
      apply_input_format(network, position, source.inputs[position], wanted);
    } catch (const Error& error) {
      rethrow_in(format("input '{}'", name), error);
    }
  }
}

NamedTensors preprocess_camera_bytes(NamedTensors sample, const Signature& source, const InputFormats& formats) {
  for (const auto& entry : formats) {
    const TensorInfo& input = source.inputs[position_of(entry.first, source)];
    const auto given = sample.find(input.name);
    if (given == sample.end() || given->second.dtype() != DType::UInt8) continue;
    InputFormat whole = entry.second;
    whole.separate_planes = false;
    const TensorInfo declared = frame_inputs(input, whole)[0];
    const Tensor frame = with_rank_of(declared, given->second);
    if (!shape_fits(declared, frame.shape())) continue;
    given->second =
        evaluate(frame, [&](Builder& builder, ValueId x) { return preprocess(builder, {x}, input, whole).image; });
  }
  return sample;
}

Tensor normalize_pixels(const Tensor& pixels, const InputFormat& format) {
  return evaluate(pixels, [&](Builder& builder, ValueId x) { return normalize_in_place(builder, x, format); });
}

}  // namespace plumb
