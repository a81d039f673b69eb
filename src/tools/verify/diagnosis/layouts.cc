#include "tools/verify/diagnosis/layouts.h"

#include <algorithm>
#include <set>

#include "runtime/core/format.h"

namespace plumb {
namespace {

Ints channels_last(int rank) {
  Ints order = identity_permutation(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

/// The axes lie in `order`, and those from position `row` on form rows that begin `pitch` elements apart.
Layout reordered(const Shape& shape, const Ints& order, size_t row = 0, int64_t pitch = 0) {
  Layout layout = {.shape = shape, .strides = Ints(shape.size()), .size = row == order.size() ? pitch : 1};
  for (size_t i = order.size(); i-- > 0;) {
    layout.strides[order[i]] = layout.size;
    layout.size = i == row && pitch > 0 ? pitch : layout.size * shape[order[i]];
  }
  return layout;
}

std::string order_name(const Ints& order) {
  const int rank = static_cast<int>(order.size());
  if (rank == 4 && order == channels_last(rank)) return "as NHWC, where the model has NCHW";
  if (rank == 4 && order == inverse_permutation(channels_last(rank))) return "as NCHW, where the model has NHWC";
  return format("with its axes in the order {}", order);
}

std::vector<Ints> axis_orders(int rank) {
  std::vector<Ints> orders;
  if (rank > 2) orders = {channels_last(rank), inverse_permutation(channels_last(rank))};
  Ints order = identity_permutation(rank);
  while (rank <= 5 && std::next_permutation(order.begin(), order.end())) orders.push_back(order);
  return orders;
}

void add_transposed(const Shape& shape, std::vector<Layout>& layouts) {
  for (const Ints& order : axis_orders(static_cast<int>(shape.size()))) {
    Layout& layout = layouts.emplace_back(reordered(shape, order));
    layout.name = order_name(order);
    layout.fix = format("reshape it to {} and transpose by {}, or make the converter keep the source's layout",
                        permute(shape, order), inverse_permutation(order));
  }
}

/// MNN's CPU backend puts the blocks of channels before the batch; the others put them after it.
void add_packed(const Shape& shape, int axis, int64_t block, bool batch_first, std::vector<Layout>& layouts) {
  Shape blocks = shape;
  blocks[axis] = ceil_div(shape[axis], block);
  Ints order = identity_permutation(static_cast<int>(shape.size()));
  std::rotate(order.begin() + (batch_first && axis > 0 ? 1 : 0), order.begin() + axis, order.begin() + axis + 1);
  Layout layout = reordered(blocks, order);
  for (int64_t& stride : layout.strides) stride *= block;
  Shape stored = permute(blocks, order);
  stored.push_back(block);
  layouts.push_back(
      {format("as NC{0}HW{0}, with the {1} channels of axis {2} packed in blocks of {0}", block, shape[axis], axis),
       format("copy it to a plain host tensor first, or unpack it from {}", stored), shape, layout.strides, axis, block,
       layout.size * block});
}

void add_padded(const Shape& shape, const Ints& order, int64_t count, std::vector<Layout>& layouts) {
  const Shape stored = permute(shape, order);
  // A row may be a single element.
  for (size_t row = shape.size() + 1; row-- > 0;) {
    const int64_t length = element_count({stored.begin() + static_cast<int64_t>(row), stored.end()});
    const int64_t rows = element_count(shape) / length;
    std::set<int64_t> pitches = {count / rows};
    for (const int64_t alignment : {2, 4, 8, 16, 32, 64, 128}) {
      if (row < shape.size()) pitches.insert(round_up(length, alignment));
    }
    for (const int64_t pitch : pitches) {
      if (pitch <= length) continue;
      Layout& layout = layouts.emplace_back(reordered(shape, order, row, pitch));
      const bool plain = std::is_sorted(order.begin(), order.end());
      layout.name =
          format(rows == 1 ? "{}in a padded buffer: {} values in room for {}" : "{}in padded rows: {} values every {}",
                 plain ? "" : order_name(order) + ", ", length, pitch);
      layout.is_padded = true;
      layout.fix = format("step through the buffer by its stride of {} elements, and keep the first {} of each row",
                          pitch, length);
    }
  }
}

/// Axes of one element do not tell two layouts apart.
Ints signature_of(const Layout& layout) {
  Ints signature = {layout.packed_axis, layout.block};
  for (size_t i = 0; i < layout.shape.size(); ++i) signature.push_back(layout.shape[i] > 1 ? layout.strides[i] : 0);
  signature.push_back(layout.size);
  return signature;
}

}  // namespace

int64_t Layout::place_of(int64_t position) const {
  int64_t place = 0;
  for (int axis = static_cast<int>(shape.size()); axis-- > 0; position /= shape[axis]) {
    const int64_t index = position % shape[axis];
    place += axis == packed_axis ? index / block * strides[axis] + index % block : index * strides[axis];
  }
  return place;
}

Ints sample_positions(int64_t size, int64_t most) {
  constexpr int64_t prime = 1'000'003;
  Ints positions(std::min(size, most));
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = most < size ? i * prime % size : i;
  return positions;
}

std::vector<Layout> plausible_layouts(const Shape& shape, int64_t count) {
  const int rank = static_cast<int>(shape.size());
  const int64_t size = element_count(shape);
  if (rank == 0 || size == 0 || count < size) return {};
  std::vector<Layout> layouts;
  add_transposed(shape, layouts);
  for (const int axis : {1, rank - 1, 0}) {
    for (const int64_t block : {4, 8, 16, 32}) {
      // One block along the last axis is a padded row.
      if (rank < 3 || (axis == 0 && rank > 3) || (axis == rank - 1 && shape[axis] <= block)) continue;
      add_packed(shape, axis, block, true, layouts);
      add_packed(shape, axis, block, false, layouts);
    }
  }
  add_padded(shape, identity_permutation(rank), count, layouts);
  if (rank == 4) add_padded(shape, channels_last(rank), count, layouts);

  std::set<Ints> seen = {signature_of(reordered(shape, identity_permutation(rank)))};
  std::erase_if(layouts, [&](const Layout& layout) {
    return (layout.size != count && count != size) || !seen.insert(signature_of(layout)).second;
  });
  // A whole buffer is better evidence than the front of one.
  std::stable_partition(layouts.begin(), layouts.end(), [&](const Layout& layout) { return layout.size == count; });
  return layouts;
}

}  // namespace plumb
