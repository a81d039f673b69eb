#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/files/image_input.h"
#include "compiler/pipeline/fixed_shapes.h"
#include "compiler/pipeline/format_records.h"
#include "plumb/model.h"
#include "tools/inputs/file_kind.h"

namespace plumb {

/// A file or a folder, and the input that it is meant for if that was said.
struct InputSource {
  std::optional<std::string> name;
  std::string path;
  /// In an input list, a raw file may hold float32 for an input of another type, and an image in either layout.
  bool is_listed = false;
};

/// Turns files of any kind into values for a model's inputs.
class InputReader {
 public:
  /// The inputs in `cameras` take a picture as a frame in that format, and not by `image`: the model preprocesses it.
  InputReader(Signature signature, ImageOptions image, InputFormats cameras = {})
      : signature_(std::move(signature)), image_(std::move(image)), cameras_(std::move(cameras)) {}

  /// For calibration, where the signature is still that of the source: `preprocess_camera_bytes` takes the frames.
  static InputReader before_preprocessing(Signature source, ImageOptions image, InputFormats cameras);

  /// Reads "NAME=FILE" or "FILE". Either part may hold '=' too.
  InputSource parse_source(const std::string& spec) const;

  /// float64 and int64 data take the input's type. A file for one input overrides an archive's entry. Whether the
  /// names, types and shapes then fit the model is left to `Model::arrange_inputs`.
  NamedTensors read(const std::vector<InputSource>& sources);

  const Signature& signature() const { return signature_; }
  /// Null for an unknown name.
  const TensorInfo* find_input(std::string_view name) const;
  const ImageOptions& image_options() const { return image_; }
  /// By its name, or the only one. Null if that does not tell.
  const TensorInfo* input_for(const InputSource& source) const;
  /// Whether the model preprocesses this input's pictures itself.
  bool takes_frames(const TensorInfo& input) const { return camera_of(input.name) != nullptr; }

  /// For `--shape`, of which the model knows nothing. Files without a shape of their own then take these.
  void fix_shapes(const InputShapes& shapes);
  /// Throws for a value that does not have the shape that `fix_shapes` gave its input.
  void check_fixed_shapes(const NamedTensors& values) const;

 private:
  using Camera = InputFormats::value_type;

  NamedTensors read_source(const InputSource& source, FileKind kind, std::span<const std::byte> bytes);
  Tensor read_value(const InputSource& source, const TensorInfo& input, FileKind kind,
                    std::span<const std::byte> bytes);
  Tensor read_raw(const InputSource& source, const TensorInfo& input, std::span<const std::byte> bytes) const;
  Tensor read_picture(const TensorInfo& input, std::span<const std::byte> bytes);
  /// The camera that has this name, or a plane with it.
  const Camera* camera_of(const std::string& name) const;
  const Camera* camera_for_all_planes(const InputSource& source) const;
  std::vector<TensorInfo> planes_of(const Camera& camera) const;
  const TensorInfo& target_of(const InputSource& source, FileKind kind, std::span<const std::byte> bytes) const;
  Tensor narrowed(const std::string& name, const Tensor& tensor) const;

  Signature signature_;
  ImageOptions image_;
  InputFormats cameras_;
  bool is_before_preprocessing_ = false;
  InputShapes fixed_shapes_;
};

}  // namespace plumb
