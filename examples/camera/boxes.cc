// boxes MODEL.plumb FRAMES.nv12: prints the objects that FastestDet finds in each NV12 frame of 1280x720.

#include <plumb/plumb.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <stdexcept>

constexpr int frame_width = 1280, frame_height = 720;
constexpr float cell_size = 16, least_score = 0.6F, most_overlap = 0.45F;

struct Box {
  int label;
  float score, left, top, right, bottom;
  float area() const { return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F); }
};

/// Each cell of the grid [1, 5 + classes, rows, columns] has an objectness, four box terms and the classes' scores.
std::vector<Box> decode(const plumb::Tensor& grid, std::span<const float> to_frame) {
  const int64_t rows = grid.dim(2), columns = grid.dim(3);
  const auto frame_x = [&](float x) {
    return std::clamp<float>(x * cell_size * to_frame[0] + to_frame[2], 0, frame_width);
  };
  const auto frame_y = [&](float y) {
    return std::clamp<float>(y * cell_size * to_frame[1] + to_frame[3], 0, frame_height);
  };
  std::vector<Box> boxes;
  for (int64_t cell = 0; cell < rows * columns; ++cell) {
    const auto at = [&](int channel) { return grid.values<float>()[channel * rows * columns + cell]; };
    int best = 5;
    for (int channel = 6; channel < grid.dim(1); ++channel) best = at(channel) > at(best) ? channel : best;
    const float score = std::pow(at(0), 0.6F) * std::pow(at(best), 0.4F);
    if (score < least_score) continue;
    const int64_t row = cell / columns, column = cell % columns;
    const float x = column + std::tanh(at(1)), y = row + std::tanh(at(2));
    const float w = columns / (1 + std::exp(-at(3))), h = rows / (1 + std::exp(-at(4)));
    boxes.push_back({best - 5, score, frame_x(x - w / 2), frame_y(y - h / 2), frame_x(x + w / 2), frame_y(y + h / 2)});
  }
  return boxes;
}

/// Non-maximum suppression: of the boxes of one class that overlap, the best stays.
std::vector<Box> suppress(std::vector<Box> boxes) {
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  std::vector<Box> kept;
  for (const Box& a : boxes) {
    const auto covers = [&](const Box& b) {
      const float common = Box{0,
                               0,
                               std::max(a.left, b.left),
                               std::max(a.top, b.top),
                               std::min(a.right, b.right),
                               std::min(a.bottom, b.bottom)}
                               .area();
      return a.label == b.label && common > most_overlap * (a.area() + b.area() - common);
    };
    if (std::ranges::none_of(kept, covers)) kept.push_back(a);
  }
  return kept;
}

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: boxes MODEL.plumb FRAMES.nv12");
  plumb::Session session(plumb::Model::open(argv[1]));
  std::ifstream file(argv[2], std::ios::binary);
  if (!file) throw std::runtime_error("cannot open the file of frames");
  plumb::Tensor frame = plumb::Tensor::uninitialized(plumb::DType::UInt8, {1, frame_height * 3 / 2, frame_width});
  for (int number = 0; file.read(reinterpret_cast<char*>(frame.bytes()), frame.size()); ++number) {
    const std::vector<plumb::Tensor> outputs = session.run({frame});
    for (const Box& box : suppress(decode(outputs.front(), outputs.back().values<float>()))) {
      std::printf("frame %d: class %d, score %.2f, box %.0f %.0f %.0f %.0f\n", number, box.label, box.score, box.left,
                  box.top, box.right, box.bottom);
    }
  }
  if (file.gcount() != 0) throw std::runtime_error("the file ends inside a frame");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
