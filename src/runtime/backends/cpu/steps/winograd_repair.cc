#include <algorithm>
#include <array>

#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/backends/cpu/steps/winograd_filter.h"
#include "runtime/backends/cpu/steps/winograd_parts.h"

// The rounding error of a Winograd output grows with the root of the energy (the sum of squares) of its whole tile, and
// that of the direct form with the energy of its window. Where the first is far larger, or is not finite, the output is
// computed again directly. That is so next to outliers, NaN and silence, and almost nowhere else.
namespace plumb::cpu {
namespace {

/// Of the pixels that may share a tile with a window, over the window's own. On an even image the ratio is 10.
constexpr float most_energy_ratio = 1024;
/// Outputs that are computed again together, and so share one reading of the filter.
constexpr int64_t batch_pixels = 24;
/// Windows that are judged together, whose sums stay in the L1 cache.
constexpr int64_t least_chunk = 1024;

/// One axis of the map of energies, which has zeros around the image. Window w starts at `margin + w * stride`.
struct MapAxis : WindowAxis {
  int64_t neighbours = 0;  ///< The most outputs of a tile on either side of a given one.
  int64_t tile_taps = 0;   ///< The pixels that such tiles can read.
  int64_t extent = 0;
  int64_t step = 0;  ///< In the map, between adjacent pixels.
  int64_t in_stride = 0;

  int64_t margin() const { return neighbours * dilation; }
  int64_t last_start() const { return (output - 1) * stride; }
  int64_t tap_step() const { return dilation * step; }
};

template <class T>
struct WinogradRepair {
  std::vector<MapAxis> axes;
  int64_t images = 0;
  int64_t image_stride = 0;
  int64_t groups = 1;
  int64_t inputs = 0;  ///< Per group, as are the outputs.
  int64_t outputs = 0;
  int64_t taps = 0;
  int64_t output_pixels = 0;
  Ref in;
  Ref gains;
  Ref filter;
  Ref maps;  ///< [image][group][pixel]
  WinogradTail tail;

  int64_t map_size = 1;
  int64_t halo = 0;     ///< How far the sums along the inner axes reach beyond a chunk.
  int64_t windows = 1;  ///< The stretch of a map in which windows start, less the margins.
  int64_t chunks = 1;   ///< Per map.
  int64_t tasks = 1;

  struct Batch {
    int64_t map = 0;
    int64_t count = 0;
    std::array<int64_t, batch_pixels> pixels{};
  };

  int64_t sums_size() const { return ceil_div(windows, chunks) + halo; }
  int64_t scratch_size() const { return 2 * sums_size() + batch_pixels * (taps * inputs + 2 * outputs); }
  const T* input_of(const RunContext& context, int64_t map) const {
    return context.at<T>(in) + map / groups * image_stride + map % groups * inputs;
  }

  void operator()(const RunContext& context) const {
    const int64_t lines = map_size / axes.back().extent;
    context.parallel_spans(images * lines * groups, tasks, [&](Span span, float*) {
      // The groups of a line come in turn, since they share cache lines.
      for (int64_t i = span.first; i < span.end; ++i)
        measure_line(context, i / (lines * groups) * groups + i % groups, i / groups % lines);
    });
    context.parallel_spans(images * groups * chunks, tasks, [&](Span span, float* scratch) {
      for (int64_t i = span.first; i < span.end; ++i)
        repair_chunk(context, i / chunks, part_of(windows, i % chunks, chunks), scratch);
    });
  }

  void measure_line(const RunContext& context, int64_t map, int64_t line) const {
    const MapAxis& x = axes.back();
    float* energies = context.at(maps) + map * map_size + line * x.extent;
    std::fill_n(energies, x.extent, 0.0F);
    const T* pixels = input_of(context, map);
    for (size_t i = axes.size() - 1; i-- > 0; line /= axes[i].extent) {
      const int64_t at = line % axes[i].extent - axes[i].margin() - axes[i].pad_begin;
      if (at < 0 || at >= axes[i].input) return;
      pixels += at * axes[i].in_stride;
    }
    context.kernels.of<T>().energies({pixels, x.in_stride}, {x.input, inputs},
                                     context.at(gains) + map % groups * inputs, energies + x.margin() + x.pad_begin);
  }

  /// Reduces the energies of each window of a chunk, or of all that may share a tile with it, one axis at a time.
  void reduce_energies(const Kernels& kernels, Reduction kind, const float* from, int64_t count, bool of_tiles,
                       float* sums) const {
    count += halo;
    for (const MapAxis& axis : axes) {
      if (&axis != axes.data()) count -= (axis.tile_taps - 1) * axis.tap_step();
      // In place after the first axis, which is safe since each sum reads only what lies at or after it.
      kernels.reduce_columns(kind, {from + (of_tiles ? 0 : axis.margin() * axis.step), axis.tap_step()},
                             {of_tiles ? axis.tile_taps : axis.kernel, count},
                             of_tiles && &axis == axes.data() ? most_energy_ratio : 1, sums);
      from = sums;
    }
  }

  void repair_chunk(const RunContext& context, int64_t map, Span chunk, float* scratch) const {
    const Kernels& kernels = context.kernels;
    const float* energies = context.at(maps) + map * map_size + chunk.first;
    float* slack = scratch;
    float* around = scratch + sums_size();
    reduce_energies(kernels, Reduction::Sum, energies, chunk.size(), false, slack);
    // A window's loudest pixel does not count for it: a small weight may all but ignore that one.
    reduce_energies(kernels, Reduction::Max, energies, chunk.size(), false, around);
    kernels.arithmetic(Arithmetic::Sub, {slack}, {around}, {slack}, {1, chunk.size()});
    reduce_energies(kernels, Reduction::Sum, energies, chunk.size(), true, around);
    kernels.arithmetic(Arithmetic::Sub, {slack}, {around}, {slack}, {1, chunk.size()});

    Batch batch{map};
    const MapAxis& x = axes.back();
    for (int64_t start = chunk.first / x.extent * x.extent; start < chunk.end; start += x.extent) {
      const std::optional<int64_t> line = output_line(start / x.extent);
      for (int64_t i = std::max(start, chunk.first); line && i < std::min(start + x.output, chunk.end); ++i) {
        if (slack[i - chunk.first] >= 0) continue;
        batch.pixels[batch.count++] = *line * x.output + i - start;
        if (batch.count == batch_pixels) recompute(context, batch, around);
      }
    }
    if (batch.count > 0) recompute(context, batch, around);
  }

  /// The line of outputs whose windows start in a line of the map, if any do.
  std::optional<int64_t> output_line(int64_t map_line) const {
    int64_t line = 0;
    int64_t lines_within = 1;
    for (size_t i = axes.size() - 1; i-- > 0; map_line /= axes[i].extent, lines_within *= axes[i].output) {
      const int64_t at = map_line % axes[i].extent;
      if (at % axes[i].stride != 0 || at / axes[i].stride >= axes[i].output) return std::nullopt;
      line += at / axes[i].stride * lines_within;
    }
    return line;
  }

  /// The pixel that a tap of a window meets, or null for padding.
  const T* pixel_under(const T* image, int64_t window, int64_t tap) const {
    for (size_t i = axes.size(); i-- > 0; window /= axes[i].output, tap /= axes[i].kernel) {
      const MapAxis& axis = axes[i];
      const int64_t at = window % axis.output * axis.stride - axis.pad_begin + tap % axis.kernel * axis.dilation;
      if (at < 0 || at >= axis.input) return nullptr;
      image += at * axis.in_stride;
    }
    return image;
  }

  /// Copies out the windows of a batch, multiplies them by the plain filter, and empties the batch.
  void recompute(const RunContext& context, Batch& batch, float* memory) const {
    T* scratch = reinterpret_cast<T*>(memory);
    const int64_t depth = taps * inputs;
    const int64_t column = batch.map % groups * outputs;
    const int64_t first_pixel = batch.map / groups * output_pixels;
    T* results = scratch + batch_pixels * depth;
    T* residuals = tail.residual.start ? results + batch_pixels * outputs : nullptr;
    for (int64_t row = 0; row < batch.count; ++row) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const T* pixel = pixel_under(input_of(context, batch.map), batch.pixels[row], tap);
        T* to = scratch + row * depth + tap * inputs;
        pixel != nullptr ? std::copy_n(pixel, inputs, to) : std::fill_n(to, inputs, T{});
      }
      if (residuals == nullptr) continue;
      std::copy_n(context.read<T>(tail.residual, first_pixel + batch.pixels[row], column).data, outputs,
                  residuals + row * outputs);
    }
    context.kernels.of<T>().gemm({.in = {.data = scratch, .stride = depth, .depth = depth},
                                  .panels = context.at<T>(filter) + batch.map % groups * panels_size(depth, outputs),
                                  .panel_stride = depth * panel_columns,
                                  .out = {results, outputs},
                                  .extent = {batch.count, outputs},
                                  .bias = context.at<T>(tail.bias, column),
                                  .residual = {residuals, outputs},
                                  .residual_last = tail.residual_last,
                                  .activation = tail.activation});
    for (int64_t row = 0; row < batch.count; ++row) {
      std::copy_n(results + row * outputs, outputs,
                  context.write<T>(tail.out, first_pixel + batch.pixels[row], column).data);
    }
    batch.count = 0;
  }

  void lay_out_maps(Lowering& plan, const ImageNode& conv, const View& input, std::span<const WinogradSpan> spans) {
    const size_t untiled = conv.axes.size() - spans.size();
    Shape shape{images, groups};
    for (size_t i = 0; i < conv.axes.size(); ++i) {
      MapAxis& axis = axes.emplace_back(MapAxis{conv.axes[i]});
      const WinogradSpan span = i < untiled ? WinogradSpan{1, axis.kernel} : spans[i - untiled];
      axis.neighbours = span.outputs - 1;
      axis.tile_taps = span.taps + 2 * axis.neighbours;
      axis.extent = std::max(axis.margin() + axis.pad_begin + axis.input,
                             axis.last_start() + (axis.tile_taps - 1) * axis.dilation + 1);
      axis.in_stride = input.strides[i + 1];
      shape.push_back(axis.extent);
    }
    maps = plan.temporary(DType::Float32, shape).start;
    for (size_t i = axes.size(); i-- > 0;) {
      MapAxis& axis = axes[i];
      axis.step = map_size;
      map_size *= axis.extent;
      windows += axis.last_start() * axis.step;
      if (i > 0) halo += (axis.tile_taps - 1) * axis.tap_step();
    }
  }
};

}  // namespace

double winograd_repair_cycles(const Lowering& plan, const ImageNode& conv) {
  // A pixel's energy takes two multiply-adds a vector, and then goes through about this many sums and maxima.
  constexpr double map_operations = 100;
  const double energy = 2 * static_cast<double>(conv.group_inputs()) * multiply_add_cycles(plan);
  return static_cast<double>(conv.images * conv.groups * conv.output_pixels()) *
         (energy + map_operations * plan.costs().arithmetic);
}

void emit_winograd_repair(Lowering& plan, const ImageNode& conv, const View& input, const WinogradTail& tail,
                          std::span<const WinogradSpan> spans) {
  plan.with_floats([&]<class T>() {
    WinogradRepair<T> job{
        .images = conv.images,
        .image_stride = input.strides[0],
        .groups = conv.groups,
        .inputs = conv.group_inputs(),
        .outputs = conv.group_outputs(),
        .taps = conv.taps(),
        .output_pixels = conv.output_pixels(),
        .in = input.start,
        .gains = channel_gains(plan, conv),
        .filter = filter_panels(plan, conv.node->inputs[1], conv.groups),
        .tail = tail,
    };
    job.lay_out_maps(plan, conv, input, spans);
    job.chunks = ceil_div(job.windows, std::max(least_chunk, 4 * job.halo));
    job.tasks = plan.threads_for(winograd_repair_cycles(plan, conv));
    plan.reserve_scratch(job.scratch_size());
    plan.emit(std::move(job));
  });
}

}  // namespace plumb::cpu
