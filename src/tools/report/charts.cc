#include "tools/report/charts.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/core/shape.h"
#include "tools/measure/summary.h"
#include "tools/verify/compare.h"

namespace plumb::report {
namespace {

constexpr double width = 940;
constexpr double margin = 56;
constexpr double top = 28;
constexpr double plot_width = width - margin - 10;
constexpr double plot_height = 170;
constexpr double bottom = top + plot_height;

std::string text_at(double x, double y, std::string_view anchor, std::string_view text) {
  return format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, escaped(text));
}

Html svg(double height, const std::string& content) {
  return {format("<svg role=\"img\" viewBox=\"0 0 {} {:.0f}\">{}</svg>\n", width, height, content)};
}

std::string colour(size_t series) { return format("var(--s{})", series % 4); }

/// The vertical axis, with round ticks. A logarithmic one counts in powers of ten.
class Axis {
 public:
  Axis(const std::vector<Series>& all, bool logarithmic) : logarithmic_(logarithmic) {
    double lowest = logarithmic ? HUGE_VAL : 0;
    double highest = -HUGE_VAL;
    for (const Series& series : all) {
      for (const Mark& mark : series.marks) {
        // An exact result must lie well below any error.
        if (logarithmic && mark.value == 0) lowest = std::min(lowest, -8.0);
        if (!std::isfinite(scaled(mark.value))) continue;
        lowest = std::min(lowest, scaled(mark.value));
        highest = std::max(highest, scaled(mark.value));
      }
    }
    if (highest < lowest) highest = lowest = logarithmic ? -7 : 0;
    const double rough = highest > lowest ? (highest - lowest) / 4 : 1;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    tick_ = logarithmic ? std::ceil(rough) : power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    low_ = std::floor(lowest / tick_) * tick_;
    ticks_ = std::max(1, static_cast<int>(std::ceil((highest - low_) / tick_)));
  }

  /// Zero on a logarithmic axis lies at the bottom, and infinity at the top.
  double y_of(double value) const {
    return bottom - plot_height * std::clamp((scaled(value) - low_) / (tick_ * ticks_), 0.0, 1.0);
  }

  std::string grid() const {
    std::string markup;
    for (int i = 0; i <= ticks_; ++i) {
      const double y = bottom - plot_height * i / ticks_;
      const double value = low_ + i * tick_;
      markup += format(R"svg(<path d="M{} {:.1f}h{}" stroke="var(--line)"/>)svg", margin, y, plot_width);
      markup += text_at(margin - 6, y + 4, "end", format("{:g}", logarithmic_ ? std::pow(10, value) : value));
    }
    return markup;
  }

 private:
  double scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double low_ = 0;
  double tick_ = 1;
  int ticks_ = 1;
};

std::string draw(Style style, const Series& series, size_t index, const Axis& axis, double pitch) {
  std::string line;
  std::string marks;
  for (size_t i = 0; i < series.marks.size(); ++i) {
    const Mark& mark = series.marks[i];
    if (std::isnan(mark.value)) continue;
    const double x = margin + pitch * (static_cast<double>(i) + 0.5);
    const double y = axis.y_of(mark.value);
    const std::string fill = mark.is_bad ? "var(--bad)" : colour(index);
    const std::string title = format("<title>{}: {:.3g}</title>", escaped(mark.label), mark.value);
    if (style == Style::Bars) {
      const double half = std::min(0.45 * pitch, 30.0);
      marks += format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.1f}" fill="{}" opacity=".65">{}</rect>)",
                      x - half, y, 2 * half, bottom - y, fill, title);
    } else {
      line += format("{:.1f},{:.1f} ", x, y);
      marks += format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}">{}</circle>)", x, y, mark.is_bad ? 5 : 2.5,
                      fill, title);
    }
  }
  return format(R"(<polyline points="{}" fill="none" stroke="{}"/>{})", line, colour(index), marks);
}

Series count_in_bins(std::string name, const Tensor& tensor, double low, double high) {
  constexpr int bins = 64;
  const double size = (high - low) / bins;
  Series series = {std::move(name)};
  for (int i = 0; i < bins; ++i)
    series.marks.push_back({0, format("{:.4g} to {:.4g}", low + i * size, low + (i + 1) * size)});
  for (const double value : to_doubles(tensor)) {
    const double bin = (value - low) / size;
    if (std::isfinite(bin)) ++series.marks[static_cast<size_t>(std::clamp(bin, 0.0, bins - 1.0))].value;
  }
  return series;
}

/// The axes of a map, and the largest error at each of their places.
struct ErrorGrid {
  int64_t rows = 1;
  int64_t columns = 1;
  std::vector<double> errors;
  Series channels = {"largest error of each channel"};

  ErrorGrid(const Tensor& got, const Tensor& wanted, bool channels_last) {
    const bool is_image = wanted.rank() == 4;
    const int64_t depth = is_image ? wanted.dim(channels_last ? 3 : 1) : 1;
    columns = is_image ? wanted.dim(channels_last ? 2 : 3) : wanted.rank() == 0 ? 1 : wanted.dim(-1);
    rows = is_image ? wanted.dim(channels_last ? 1 : 2) : wanted.size() / columns;
    errors.resize(rows * columns);
    for (int64_t i = 0; is_image && i < depth; ++i) channels.marks.push_back({0, format("channel {}", i)});
    const std::vector<double> values = to_doubles(got);
    const std::vector<double> truth = to_doubles(wanted);
    for (int64_t i = 0; i < wanted.size(); ++i) {
      const double error = distance(values[i], truth[i]);
      double& place = errors[(channels_last ? i / depth : i) % std::ssize(errors)];
      place = std::max(place, error);
      if (!is_image) continue;
      double& channel = channels.marks[(channels_last ? i : i / std::ssize(errors)) % depth].value;
      channel = std::max(channel, error);
    }
  }
};

}  // namespace

Html chart(Style style, const std::vector<Series>& series, const std::string& left, const std::string& right) {
  const Axis axis(series, style == Style::LogLines);
  size_t count = 1;
  for (const Series& one : series) count = std::max(count, one.marks.size());
  std::string markup = axis.grid() + text_at(margin, bottom + 18, "start", left) +
                       text_at(margin + plot_width, bottom + 18, "end", right);
  for (size_t i = 0; i < series.size(); ++i) {
    const double x = margin + 220 * static_cast<double>(i);
    markup += format(R"(<rect x="{}" y="4" width="10" height="10" fill="{}"/>)", x, colour(i));
    markup += text_at(x + 15, 13, "start", series[i].name);
    markup += draw(style, series[i], i, axis, plot_width / static_cast<double>(count));
  }
  return svg(bottom + 26, markup);
}

Html histograms(const Tensor& got, const Tensor& wanted) {
  const TensorSummary ours = summarize(got, 0);
  const TensorSummary theirs = summarize(wanted, 0);
  const double low = std::fmin(ours.lowest, theirs.lowest);
  const double highest = std::fmax(ours.highest, theirs.highest);
  const double high = highest > low ? highest : low + 1;
  return chart(Style::Bars,
               {count_in_bins("count of true values", wanted, low, high),
                count_in_bins("count of given values", got, low, high)},
               format("{:.4g}", low), format("{:.4g}", high));
}

Html difference_map(const Tensor& got, const Tensor& wanted, bool channels_last) {
  if (wanted.size() == 0) return {};
  const ErrorGrid grid(got, wanted, channels_last);
  const int64_t rows = grid.rows;
  const int64_t columns = grid.columns;
  const bool is_image = !grid.channels.marks.empty();
  const int64_t cell_rows = std::min<int64_t>(rows, is_image ? 72 : 48);
  const int64_t cell_columns = std::min<int64_t>(columns, 96);
  std::vector<double> cells(cell_rows * cell_columns);
  double largest = 0;
  for (int64_t i = 0; i < std::ssize(grid.errors); ++i) {
    double& cell = cells[i / columns * cell_rows / rows * cell_columns + i % columns * cell_columns / columns];
    cell = std::max(cell, grid.errors[i]);
    if (std::isfinite(grid.errors[i])) largest = std::max(largest, grid.errors[i]);
  }
  // An image keeps its proportions, as far as both sides stay visible.
  const double aspect = static_cast<double>(columns) / static_cast<double>(rows);
  const double height =
      is_image ? std::clamp(plot_width / aspect, 24.0, 300.0) : std::min(24.0 * static_cast<double>(cell_rows), 240.0);
  const double map_width = is_image ? std::clamp(height * aspect, 24.0, plot_width) : plot_width;
  const double cell_width = map_width / static_cast<double>(cell_columns);
  const double cell_height = height / static_cast<double>(cell_rows);
  std::string markup = format(
      R"svg(<g shape-rendering="crispEdges" fill="var(--bad)"><rect x="{}" y="{}" width="{}" height="{:.1f}" fill="var(--panel)"/>)svg",
      margin, top, map_width, height);
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    const double strength = std::isinf(cells[i]) ? 1 : cells[i] / largest;
    if (!(strength >= 0.01)) continue;
    const int64_t row = i / cell_columns;
    markup += format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}" opacity="{:.2f}"/>)",
                     margin + cell_width * static_cast<double>(i % cell_columns),
                     top + cell_height * static_cast<double>(row), cell_width, cell_height, strength);
  }
  markup += "</g>" + text_at(margin, 16, "start",
                             format("{}: {}; the darkest error is {:.3g}", wanted.shape(),
                                    is_image ? format("{} high and {} wide, over all channels", rows, columns)
                                             : "the last axis runs across",
                                    largest));
  markup += text_at(margin - 6, top + 10, "end", "0") +
            text_at(margin + map_width, top + height + 16, "end", std::to_string(columns - 1));
  if (rows > 1) markup += text_at(margin - 6, top + height, "end", std::to_string(rows - 1));
  const Html map = svg(top + height + 24, markup);
  if (grid.channels.marks.size() < 2) return map;
  return {map.markup + chart(Style::Bars, {grid.channels}, "channel 0", grid.channels.marks.back().label).markup};
}

}  // namespace plumb::report
