#include "faces.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace {

constexpr float least_score = 0.7F;
constexpr float most_overlap = 0.3F;

struct Anchor {
  float x, y, width, height;
};

/// Squares of several sizes, in pixels, around the centre of each cell of four grids.
std::vector<Anchor> anchors_for(float width, float height) {
  const std::pair<float, std::vector<float>> grids[] = {
      {8, {10, 16, 24}}, {16, {32, 48}}, {32, {64, 96}}, {64, {128, 192, 256}}};
  std::vector<Anchor> anchors;
  for (const auto& [cell, sizes] : grids) {
    const int rows = std::ceil(height / cell);
    const int columns = std::ceil(width / cell);
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        for (const float size : sizes) {
          anchors.push_back({(column + 0.5F) / columns, (row + 0.5F) / rows, std::min(size / width, 1.0F),
                             std::min(size / height, 1.0F)});
        }
      }
    }
  }
  return anchors;
}

Box moved(const Anchor& anchor, std::span<const float> offsets) {
  const float x = anchor.x + 0.1F * offsets[0] * anchor.width;
  const float y = anchor.y + 0.1F * offsets[1] * anchor.height;
  const float half_width = std::exp(0.2F * offsets[2]) * anchor.width / 2;
  const float half_height = std::exp(0.2F * offsets[3]) * anchor.height / 2;
  return {x - half_width, y - half_height, x + half_width, y + half_height};
}

float area(const Box& box) { return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F); }

Box intersection(const Box& a, const Box& b) {
  return {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right), std::min(a.bottom, b.bottom)};
}

float overlap(const Box& a, const Box& b) {
  const float common = area(intersection(a, b));
  return common / (area(a) + area(b) - common);
}

/// Some exports decode the offsets themselves. Only then do all the rows read as boxes with an area.
std::vector<Box> decoded(std::span<const float> numbers, int width, int height) {
  std::vector<Box> boxes;
  for (size_t i = 0; i < numbers.size(); i += 4) {
    boxes.push_back({numbers[i], numbers[i + 1], numbers[i + 2], numbers[i + 3]});
  }
  if (std::all_of(boxes.begin(), boxes.end(), [](const Box& box) { return area(box) > 0; })) return boxes;
  const std::vector<Anchor> anchors = anchors_for(width, height);
  if (anchors.size() != boxes.size()) throw std::runtime_error("the boxes are not offsets from UltraFace's anchors");
  for (size_t i = 0; i < boxes.size(); ++i) boxes[i] = moved(anchors[i], numbers.subspan(4 * i, 4));
  return boxes;
}

}  // namespace

std::vector<Face> find_faces(std::span<const float> scores, std::span<const float> boxes, int width, int height) {
  if (2 * scores.size() != boxes.size()) throw std::runtime_error("the model does not give a score for each box");
  const std::vector<Box> edges = decoded(boxes, width, height);
  std::vector<Face> candidates;
  for (size_t i = 0; i < edges.size(); ++i) {
    const Face face{intersection(edges[i], {0, 0, 1, 1}), scores[2 * i + 1]};
    if (face.score >= least_score && area(face.box) > 0) candidates.push_back(face);
  }
  std::sort(candidates.begin(), candidates.end(), [](const Face& a, const Face& b) { return a.score > b.score; });

  std::vector<Face> faces;
  for (const Face& candidate : candidates) {
    const auto covers = [&](const Face& better) { return overlap(better.box, candidate.box) > most_overlap; };
    if (std::none_of(faces.begin(), faces.end(), covers)) faces.push_back(candidate);
  }
  return faces;
}
