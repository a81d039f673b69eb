#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/files/image_input.h"
#include "compiler/pipeline/camera_input.h"
#include "compiler/pipeline/fixed_shapes.h"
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
  /// The inputs in `camera` take a picture's bytes in that format, and not by `image`: the model preprocesses them.
  InputReader(Signature signature, ImageOptions image, PixelFormats camera = {})
      : signature_(std::move(signature)), image_(std::move(image)), camera_(std::move(camera)) {}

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
  /// The bytes that the input takes, if the model preprocesses pictures itself.
  std::optional<PixelFormat> camera_format(const TensorInfo& input) const;

  /// For `--shape`, of which the model knows nothing. Files without a shape of their own then take these.
  void fix_shapes(const InputShapes& shapes);
  /// Throws for a value that does not have the shape that `fix_shapes` gave its input.
  void check_fixed_shapes(const NamedTensors& values) const;

 private:
  NamedTensors read_source(const InputSource& source, FileKind kind, std::span<const std::byte> bytes);
  Tensor read_value(const InputSource& source, const TensorInfo& input, FileKind kind,
                    std::span<const std::byte> bytes);
  Tensor read_raw(const InputSource& source, const TensorInfo& input, std::span<const std::byte> bytes) const;
  Tensor read_picture(const TensorInfo& input, std::span<const std::byte> bytes);
  const TensorInfo& target_of(const InputSource& source, FileKind kind, std::span<const std::byte> bytes) const;
  Tensor narrowed(const std::string& name, const Tensor& tensor) const;

  Signature signature_;
  ImageOptions image_;
  PixelFormats camera_;
  InputShapes fixed_shapes_;
};

}  // namespace plumb
