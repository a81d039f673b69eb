#include "runtime/ops/frame.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/backends/cpu/generic/generic.h"

// A pixel is one vector of four channels, and its colours are the sum of three table entries. So one loop serves every
// layout of bytes, and reads only the pixels that the result needs, however large the frame is.
namespace plumb::cpu {
namespace {

using Pixel = float __attribute__((vector_size(16)));
constexpr int64_t levels = 256;

/// Where the two pixels around a column of the result lie in a row of the first plane, and of the other two.
struct Column {
  std::array<int32_t, 2> first;
  std::array<int32_t, 2> others;
  float high_share;
};

struct FrameJob {
  std::array<View, 3> planes;
  View out;
  FramePlace place;
  Ref tables;   ///< [plane][level] of `Pixel`.
  Ref columns;  ///< A `Column` for each of `visible`.
  Span visible;
  Pixel padding;
  Pixel mean;
  Pixel scale;
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(out.shape[0] * out.shape[1], tasks,
                           [&](Span rows, float* scratch) { run_rows(context, rows, scratch); });
  }

  void run_rows(const RunContext& context, Span rows, float* scratch) const {
    // The last even row and the last odd row of the frame, resized along their length.
    std::array<int64_t, 2> kept = {-1, -1};
    const auto line = [&](int64_t image, int64_t y) {
      Pixel* pixels = reinterpret_cast<Pixel*>(scratch) + y % 2 * visible.size();
      const int64_t number = image * planes[0].shape[1] + y;
      if (std::exchange(kept[y % 2], number) != number) resize_line(context, image, y, pixels);
      return pixels;
    };
    for (int64_t row = rows.first; row < rows.end; ++row) {
      const int64_t image = row / out.shape[1];
      const int64_t y = row % out.shape[1] - place.top;
      float* to = context.at(out.start, image * out.strides[0] + row % out.shape[1] * out.strides[1]);
      const Span shown = y >= 0 && y < place.height ? visible : Span{};
      store(to, {0, shown.first}, &padding, &padding, 0, 0);
      store(to, {shown.end, out.shape[2]}, &padding, &padding, 0, 0);
      if (shown.size() == 0) continue;
      const FrameTap tap = FrameTap::of(y, planes[0].shape[1], place.height);
      store(to, shown, line(image, tap.low), line(image, tap.high), 1, static_cast<float>(tap.high_share));
    }
  }

  void resize_line(const RunContext& context, int64_t image, int64_t y, Pixel* to) const {
    std::array<const uint8_t*, 3> rows{};
    for (int i = 0; i < 3; ++i) {
      const View& plane = planes[i];
      const int64_t row = plane.shape[1] == planes[0].shape[1] ? y : y / 2;
      rows[i] = context.at<uint8_t>(plane.start, image * plane.strides[0] + row * plane.strides[1]);
    }
    const Pixel* table = context.at<Pixel>(tables);
    // The bounds are read from memory, or g++ would not see a minimum and a maximum in the choices.
    const Pixel black = table[3 * levels];
    const Pixel white = table[3 * levels + 1];
    const auto others = [&](int32_t at) { return table[levels + rows[1][at]] + table[2 * levels + rows[2][at]]; };
    const auto colours = [&](int32_t at, Pixel sum) {
      sum += table[rows[0][at]];
      sum = sum > black ? sum : black;
      return sum < white ? sum : white;
    };
    const std::span<const Column> all(context.at<Column>(columns), visible.size());
    if (place.width == planes[0].shape[2]) {
      for (const Column& column : all) *to++ = colours(column.first[0], others(column.others[0]));
      return;
    }
    for (const Column& column : all) {
      Pixel chroma = others(column.others[0]);
      const Pixel low = colours(column.first[0], chroma);
      if (column.others[1] != column.others[0]) chroma = others(column.others[1]);
      *to++ = low + (colours(column.first[1], chroma) - low) * column.high_share;
    }
  }

  /// Blends two lines, whose pixels lie `step` apart, into some columns of a row of the result.
  [[gnu::noinline]] void store(float* row, Span span, const Pixel* low, const Pixel* high, int64_t step,
                               float high_share) const {
    const auto next = [&, shift = mean, factor = scale] {
      const Pixel pixel = (*low + (*high - *low) * high_share - shift) * factor;
      low += step;
      high += step;
      return pixel;
    };
    const int64_t across = out.strides[2];
    const int64_t apart = out.strides[3];
    const bool has_colours = out.columns() > 1;
    const int64_t last_channel = out.columns() - 1;
    int64_t x = span.first;
    // The next pixel overwrites the fourth lane.
    if (across == 3 && apart == 1 && last_channel == 2) {
      for (; x + 1 < span.end; ++x) {
        const Pixel pixel = next();
        std::memcpy(row + 3 * x, &pixel, sizeof pixel);
      }
    }
    // Four pixels make a vector of each plane.
    for (; across == 1 && last_channel == 2 && x + 4 <= span.end; x += 4) {
      const Pixel a = next(), b = next(), c = next(), d = next();
      const Pixel front[] = {__builtin_shufflevector(a, b, 0, 4, 1, 5), __builtin_shufflevector(c, d, 0, 4, 1, 5)};
      const Pixel back[] = {__builtin_shufflevector(a, b, 2, 6, 3, 7), __builtin_shufflevector(c, d, 2, 6, 3, 7)};
      const auto put = [&](int64_t plane, Pixel four) { std::memcpy(row + plane * apart + x, &four, sizeof four); };
      put(0, __builtin_shufflevector(front[0], front[1], 0, 1, 4, 5));
      put(1, __builtin_shufflevector(front[0], front[1], 2, 3, 6, 7));
      put(2, __builtin_shufflevector(back[0], back[1], 0, 1, 4, 5));
    }
    for (; x < span.end; ++x) {
      const Pixel pixel = next();
      row[x * across] = pixel[0];
      if (has_colours) row[x * across + apart] = pixel[1];
      if (last_channel == 2) row[x * across + 2 * apart] = pixel[2];
    }
  }
};

Tensor colour_tables(const std::array<Pixel, 7>& quads, int64_t least_level) {
  Tensor tables = Tensor::zeros(DType::Float32, {3 * levels + 2, 4});
  auto* entry = reinterpret_cast<Pixel*>(tables.bytes());
  for (int64_t i = 0; i < 3 * levels; ++i)
    entry[i] = quads[i / levels] * static_cast<float>(i % levels) + (i < levels ? quads[3] : Pixel{});
  std::fill_n(entry, least_level, entry[least_level]);
  entry[3 * levels + 1] += 255;
  return tables;
}

Tensor column_table(const FrameJob& job) {
  Tensor table = Tensor::uninitialized(DType::UInt8, {job.visible.size(), sizeof(Column)});
  auto* column = reinterpret_cast<Column*>(table.bytes());
  const int64_t width = job.planes[0].shape[2];
  for (int64_t x = job.visible.first; x < job.visible.end; ++x, ++column) {
    const FrameTap tap = FrameTap::of(x - job.place.left, width, job.place.width);
    column->high_share = static_cast<float>(tap.high_share);
    const auto offsets = [&](const View& plane) {
      const int halved = plane.shape[2] == width ? 0 : 1;
      return std::array{static_cast<int32_t>((tap.low >> halved) * plane.strides[2]),
                        static_cast<int32_t>((tap.high >> halved) * plane.strides[2])};
    };
    column->first = offsets(job.planes[0]);
    column->others = offsets(job.planes[1]);
  }
  return table;
}

}  // namespace

bool lower_frame(Lowering& plan, const Node& node) {
  const SampleFrame& op = *node.op.as<SampleFrame>();
  FrameJob job{};
  for (int i = 0; i < 3; ++i) {
    const View plane = plan.view(node.inputs[i]);
    job.planes[i] = plan.fitted(plane, std::abs(plane.strides[2]) * plane.shape[2] < INT32_MAX ? Fit::Any : Fit::Dense);
  }
  if (job.planes[1].strides[2] != job.planes[2].strides[2]) {
    for (const int i : {1, 2}) job.planes[i] = plan.fitted(job.planes[i], Fit::Dense);
  }
  job.out = plan.result(node.outputs[0], Fit::Any);
  job.place = FramePlace::of(plan.graph().constant(node.inputs[3])->tensor());
  job.visible = {std::max<int64_t>(job.place.left, 0), std::min(job.place.left + job.place.width, op.width)};
  const auto quads = __builtin_bit_cast(std::array<Pixel, 7>, op.as_quads());
  job.padding = quads[4];
  job.mean = quads[5];
  job.scale = quads[6];
  job.tables = plan.hold(colour_tables(quads, op.least_level)).start;
  job.columns = plan.hold(column_table(job)).start;
  constexpr double cycles_per_pixel = 12;
  job.tasks = plan.threads_for(job.out.rows(), cycles_per_pixel);
  plan.reserve_scratch(job.visible.size() * 2 * 4);
  plan.describe("frame");
  plan.emit(std::move(job));
  return true;
}

}  // namespace plumb::cpu
