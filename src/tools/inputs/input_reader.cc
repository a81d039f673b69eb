#include "tools/inputs/input_reader.h"

#include <algorithm>

#include "compiler/files/fit.h"
#include "compiler/files/folder.h"
#include "compiler/files/image.h"
#include "compiler/files/npy.h"
#include "compiler/files/npz.h"
#include "compiler/files/wav.h"
#include "compiler/importers/onnx/onnx_importer.h"
#include "compiler/pipeline/frame_inputs.h"
#include "compiler/pipeline/pixel_formats.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/platform/file_reader.h"
#include "tools/inputs/polygraphy.h"
#include "tools/inputs/shapes.h"

namespace plumb {
namespace {

bool is_archive(FileKind kind) { return kind == FileKind::Npz || kind == FileKind::Polygraphy; }

NamedArrays read_archive(FileKind kind, std::span<const std::byte> bytes) {
  return kind == FileKind::Npz ? read_npz(bytes) : read_polygraphy(bytes).front().arrays;
}

Tensor pick_entry(const NamedArrays& arrays, const TensorInfo& input) {
  for (const NamedArray& array : arrays) {
    if (input.is_called(array.name) || arrays.size() == 1) return array.tensor;
  }
  fail(ErrorCode::InvalidArgument, "none of the archive's {} arrays has this name", arrays.size());
}

}  // namespace

const TensorInfo* InputReader::find_input(std::string_view name) const {
  for (const auto* list : {&signature_.inputs, &signature_.overridable}) {
    for (const TensorInfo& input : *list) {
      if (input.is_called(name)) return &input;
    }
  }
  return nullptr;
}

const TensorInfo* InputReader::input_for(const InputSource& source) const {
  if (source.name) return find_input(*source.name);
  return signature_.inputs.size() == 1 ? signature_.inputs.data() : nullptr;
}

InputReader InputReader::before_preprocessing(Signature source, ImageOptions image, InputFormats cameras) {
  for (auto& camera : cameras) camera.second.separate_planes = false;
  InputReader reader(std::move(source), std::move(image), std::move(cameras));
  reader.is_before_preprocessing_ = true;
  return reader;
}

const InputReader::Camera* InputReader::camera_of(const std::string& name) const {
  const TensorInfo* input = find_input(name);
  const auto is_it = [&](const std::string& plane) { return input != nullptr && input->is_called(plane); };
  for (const Camera& camera : cameras_) {
    if (camera.second.pixels == PixelFormat::Unchanged) continue;
    if (camera.first == name || std::ranges::any_of(plane_names(camera.first, camera.second), is_it)) return &camera;
  }
  return nullptr;
}

/// One picture gives all of a camera's separate planes, if it goes by the camera's name or there is no other input.
const InputReader::Camera* InputReader::camera_for_all_planes(const InputSource& source) const {
  if (signature_.inputs.empty()) return nullptr;
  const Camera* camera = camera_of(source.name.value_or(signature_.inputs[0].name));
  if (camera == nullptr || !camera->second.separate_planes) return nullptr;
  const bool is_meant =
      source.name ? *source.name == camera->first : planes_of(*camera).size() == signature_.inputs.size();
  return is_meant ? camera : nullptr;
}

std::vector<TensorInfo> InputReader::planes_of(const Camera& camera) const {
  std::vector<TensorInfo> planes;
  for (const std::string& name : plane_names(camera.first, camera.second)) {
    const TensorInfo* plane = find_input(name);
    require(plane != nullptr, "the model records a format for '{}', which is none of its inputs", name);
    planes.push_back(*plane);
  }
  return is_before_preprocessing_ ? frame_inputs(planes[0], camera.second) : planes;
}

void InputReader::fix_shapes(const InputShapes& shapes) {
  fixed_shapes_ = name_shapes(shapes, signature_);
  signature_ = with_shapes(std::move(signature_), fixed_shapes_);
}

void InputReader::check_fixed_shapes(const NamedTensors& values) const {
  for (const auto& [name, shape] : fixed_shapes_) {
    const TensorInfo& input = *find_input(name);
    const auto given = values.find(input.name);
    if (given == values.end() || given->second.shape() == shape) continue;
    fail(ErrorCode::InvalidArgument, "input '{}' is {}, but --shape asks for {}", input.name, given->second,
         describe_type(input));
  }
}

InputSource InputReader::parse_source(const std::string& spec) const {
  // Of the places to split at, one that names an input and a file beats the whole as a path, which beats the rest.
  InputSource best = {std::nullopt, spec};
  int best_score = path_exists(spec) ? 4 : 0;
  for (size_t equals = spec.find('='); equals != std::string::npos; equals = spec.find('=', equals + 1)) {
    InputSource split = {spec.substr(0, equals), spec.substr(equals + 1)};
    const bool is_input = find_input(spec.substr(0, equals)) != nullptr || cameras_.contains(spec.substr(0, equals));
    const int score = (is_input ? 3 : 0) + (path_exists(split.path) ? 2 : 0);
    if (score > best_score) {
      best = std::move(split);
      best_score = score;
    }
  }
  return best;
}

NamedTensors InputReader::read(const std::vector<InputSource>& sources) {
  NamedTensors singles;
  NamedTensors archived;
  for (const InputSource& source : sources) {
    const SharedBytes file = read_file(source.path);
    const FileKind kind = recognize_file(source.path, file.bytes);
    try {
      NamedTensors values = read_source(source, kind, file.bytes);
      (is_archive(kind) && !source.name ? archived : singles).merge(values);
      if (!values.empty()) fail(ErrorCode::InvalidArgument, "input '{}' is given twice", values.begin()->first);
    } catch (const Error& error) {
      rethrow_in(source.path, error);
    }
  }
  singles.merge(archived);
  return singles;
}

NamedTensors InputReader::read_source(const InputSource& source, FileKind kind, std::span<const std::byte> bytes) {
  if (const Camera* camera = kind == FileKind::Image ? camera_for_all_planes(source) : nullptr)
    return picture_as_frame(bytes, planes_of(*camera), camera->second);
  NamedTensors values;
  if (is_archive(kind) && !source.name) {
    for (const NamedArray& array : read_archive(kind, bytes)) {
      const TensorInfo* input = find_input(array.name);
      if (!values.emplace(input != nullptr ? input->name : array.name, narrowed(array.name, array.tensor)).second) {
        fail(ErrorCode::InvalidArgument, "input '{}' is given twice", array.name);
      }
    }
  } else if (source.name && find_input(*source.name) == nullptr) {
    // The model knows best why it does not take this name, and looks at the name first.
    values[*source.name] = Tensor::scalar(0.0F);
  } else {
    const TensorInfo& input = target_of(source, kind, bytes);
    Tensor value;
    try {
      value = read_value(source, input, kind, bytes);
    } catch (const Error& error) {
      rethrow_in(format("for input '{}' {}", input.name, describe_type(input)), error);
    }
    values[input.name] = narrowed(input.name, value);
  }
  return values;
}

const TensorInfo& InputReader::target_of(const InputSource& source, FileKind kind,
                                         std::span<const std::byte> bytes) const {
  if (const TensorInfo* input = input_for(source)) return *input;
  if (kind == FileKind::OnnxTensor) {
    std::string stored_name;
    read_onnx_tensor(bytes, &stored_name);
    if (const TensorInfo* input = find_input(stored_name)) return *input;
  }
  if (bytes.empty()) fail(ErrorCode::InvalidArgument, "the file is empty");
  if (signature_.inputs.empty()) fail(ErrorCode::InvalidArgument, "the model has no inputs");
  fail(ErrorCode::InvalidArgument, "say which input this is with -i NAME=FILE; the model expects {}",
       describe_tensors(signature_.inputs));
}

Tensor InputReader::read_value(const InputSource& source, const TensorInfo& input, FileKind kind,
                               std::span<const std::byte> bytes) {
  switch (kind) {
    case FileKind::Npy: return read_npy(bytes);
    case FileKind::Npz:
    case FileKind::Polygraphy: return pick_entry(read_archive(kind, bytes), input);
    case FileKind::OnnxTensor: return read_onnx_tensor(bytes).clone();
    case FileKind::Raw: return read_raw(source, input, bytes);
    case FileKind::Text: return read_text_input(bytes, input);
    case FileKind::Image: return read_picture(input, bytes);
    case FileKind::Sound: return read_wav_input(bytes, input);
    case FileKind::Unknown: break;
  }
  fail(ErrorCode::InvalidArgument,
       "the file is not .npy, .npz, text, WAV, or a {} picture; name it .raw or .bin if it holds bare elements, or .pb "
       "if it holds an ONNX tensor",
       picture_formats);
}

Tensor InputReader::read_raw(const InputSource& source, const TensorInfo& input,
                             std::span<const std::byte> bytes) const {
  if (const Camera* camera = is_before_preprocessing_ ? camera_of(input.name) : nullptr) {
    const TensorInfo frame = planes_of(*camera)[0];
    Shape one = declared_extents(frame).value();
    one[0] = std::max<int64_t>(one[0], 1);
    if (element_count(one) == std::ssize(bytes)) return read_raw_input(bytes, frame);
  }
  Tensor raw = source.is_listed ? read_float_or_native_input(bytes, input) : read_raw_input(bytes, input);
  const std::optional<int> axis = image_channel_axis(declared_extents(input).value_or(Shape()));
  if (!axis) return raw;
  if (image_.raw_layout) return in_input_layout(raw, *axis, *image_.raw_layout);
  const int64_t pixels_and_channels = raw.rank() == 4 && raw.size() > 0 ? raw.size() / raw.dim(0) : raw.size();
  if (source.is_listed && raw.dim(*axis) > 1 && pixels_and_channels > raw.dim(*axis)) {
    fail(ErrorCode::InvalidArgument,
         "a list's raw images may be in either layout, and nothing in them says which. Add --layout nhwc for pixels "
         "with their channels together, as qnn-onnx-converter's models take, or --layout nchw for a plane per channel");
  }
  return raw;
}

Tensor InputReader::read_picture(const TensorInfo& input, std::span<const std::byte> bytes) {
  const Camera* camera = camera_of(input.name);
  if (camera == nullptr) return read_image_input(bytes, input, image_);
  return picture_as_frame(bytes, planes_of(*camera), camera->second).at(input.name);
}

Tensor InputReader::narrowed(const std::string& name, const Tensor& tensor) const {
  const TensorInfo* input = find_input(name);
  if (input == nullptr || (tensor.dtype() != DType::Float64 && tensor.dtype() != DType::Int64)) return tensor;
  try {
    return fit_dtype(tensor, input->dtype);
  } catch (const Error& error) {
    rethrow_in(format("for input '{}' {}", name, describe_type(*input)), error);
  }
}

}  // namespace plumb
