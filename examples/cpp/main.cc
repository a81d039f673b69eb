// detect_faces MODEL PHOTO OUT.png: draws a box around each face that an UltraFace network finds.

#include <plumb/plumb.h>

#include <cstdio>
#include <stdexcept>

#include "faces.h"
#include "photo.h"

namespace {

struct InputLayout {
  bool channels_last = false;
  int width = 0;
  int height = 0;
};

InputLayout layout_of(const plumb::Signature& signature) {
  if (signature.inputs.size() == 1 && signature.inputs[0].shape && signature.inputs[0].shape->size() == 4) {
    const auto extent = [&](int axis) { return static_cast<int>((*signature.inputs[0].shape)[axis].size); };
    const InputLayout layout =
        extent(3) == 3 ? InputLayout{true, extent(2), extent(1)} : InputLayout{false, extent(3), extent(2)};
    if (extent(layout.channels_last ? 3 : 1) == 3 && layout.width > 0 && layout.height > 0) return layout;
  }
  throw std::runtime_error("the model must take one RGB image of a fixed size; `plumb info` shows what it takes");
}

/// The photograph, stretched to the input's size.
plumb::Tensor input_for(const Photo& photo, const InputLayout& layout) {
  const auto [channels_last, width, height] = layout;
  const plumb::Shape shape = channels_last ? plumb::Shape{1, height, width, 3} : plumb::Shape{1, 3, height, width};
  plumb::Tensor input = plumb::Tensor::uninitialized(plumb::DType::Float32, shape);
  const std::span<float> values = input.values<float>();
  for (int pixel = 0; pixel < width * height; ++pixel) {
    const int row = pixel / width;
    for (int channel = 0; channel < 3; ++channel) {
      const float level = photo.sample((pixel % width + 0.5F) / width, (row + 0.5F) / height, channel);
      values[channels_last ? 3 * pixel + channel : channel * width * height + pixel] = (level - 127) / 128;
    }
  }
  return input;
}

/// Exports differ in the names and the order of their outputs, so these go by shape.
std::span<const float> output_with_columns(const std::vector<plumb::Tensor>& outputs, int columns) {
  for (const plumb::Tensor& output : outputs) {
    if (output.rank() == 3 && output.dim(-1) == columns) return output.values<float>();
  }
  throw std::runtime_error("the model must give scores [1, N, 2] and boxes [1, N, 4], as UltraFace does");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: detect_faces MODEL PHOTO OUT.png");
  const plumb::Model model = plumb::load_model(argv[1]);
  const InputLayout layout = layout_of(model.signature());
  Photo photo(argv[2]);

  plumb::Session session(model);
  const std::vector<plumb::Tensor> outputs = session.run({input_for(photo, layout)});

  const std::vector<Face> faces =
      find_faces(output_with_columns(outputs, 2), output_with_columns(outputs, 4), layout.width, layout.height);
  std::printf("faces: %zu\n", faces.size());
  for (const auto& [box, score] : faces) {
    std::printf("score %.3f, left %.0f, top %.0f, right %.0f, bottom %.0f\n", score, box.left * photo.width(),
                box.top * photo.height(), box.right * photo.width(), box.bottom * photo.height());
    photo.draw(box);
  }
  photo.save(argv[3]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
