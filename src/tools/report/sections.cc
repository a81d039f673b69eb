#include "tools/report/sections.h"

#include <algorithm>

#include "compiler/files/text.h"
#include "runtime/core/describe.h"
#include "runtime/core/format.h"
#include "tools/report/charts.h"

namespace plumb::report {
namespace {

std::string describe(const std::vector<TensorInfo>& list, size_t position) {
  if (position >= list.size()) return "none";
  const TensorInfo& info = list[position];
  const std::optional<Quantization>& coding = info.quantization;
  const std::string scale = !coding ? ""
                            : coding->axis
                                ? format(", a scale per index of axis {}", *coding->axis)
                                : format(", scale {:.5g}, zero point {}", coding->scale[0], coding->zero_point[0]);
  return format("{} {}{}", info.name, describe_type(info), scale);
}

std::vector<Row> interface_rows(const Signature& left, const Signature& right) {
  std::vector<Row> rows;
  for (const auto list : {&Signature::inputs, &Signature::outputs}) {
    for (size_t i = 0; i < std::max((left.*list).size(), (right.*list).size()); ++i) {
      const std::string before = describe(left.*list, i);
      const std::string after = describe(right.*list, i);
      rows.push_back({{format("{} {}", list == &Signature::inputs ? "input" : "output", i), before, after},
                      before == after ? Tone::Plain : Tone::Bad});
    }
  }
  return rows;
}

std::string name_of(const StepLabel& step) { return step.nodes.empty() ? step.tensor : join(step.nodes, ", "); }

/// Equal slices of the run's time, each with the most memory of the steps that overlap it.
Series memory_over_time(const Profile& profile) {
  constexpr int slices = 200;
  Series series = {"live tensors, MiB", std::vector<Mark>(slices)};
  const auto slice_at = [&](double ms) {
    return profile.total.ms > 0 ? std::min(slices - 1, static_cast<int>(slices * ms / profile.total.ms)) : 0;
  };
  double clock = 0;
  for (const StepProfile& step : profile.steps) {
    const double size = static_cast<double>(step.live_bytes) / (1 << 20);
    for (int i = slice_at(clock); i <= slice_at(clock + step.cost.ms); ++i) {
      if (size > series.marks[i].value) series.marks[i] = {size, step.label.tensor};
    }
    clock += step.cost.ms;
  }
  return series;
}

}  // namespace

void add_interfaces(Page& page, const Signature& source, const Signature& model,
                    const std::vector<std::string>& changes) {
  page.heading("Interface");
  page.table("lll", {"", "source", "model"}, interface_rows(source, model));
  for (const std::string& change : changes) page.paragraph(change);
}

void add_interface(Page& page, const Signature& model) {
  std::vector<Row> rows = interface_rows(model, model);
  for (Row& row : rows) row.cells.pop_back();
  page.heading("Interface");
  page.table("ll", {"", "model"}, rows);
}

void add_profile(Page& page, const Profile& profile) {
  const auto share = [&](const Cost& cost) {
    return format("{:.1f}%", profile.total.ms > 0 ? 100 * cost.ms / profile.total.ms : 0);
  };
  Series times = {"ms"};
  std::vector<Row> steps;
  for (const auto& [label, cost, live_bytes] : profile.steps) {
    times.marks.push_back({cost.ms, format("{} ({})", name_of(label), label.kernel)});
    steps.push_back({{std::to_string(steps.size()), label.kernel, name_of(label), to_string(label.shape),
                      format("{:.4f}", cost.ms), share(cost), format("{:.1f}", cost.gflops()),
                      format("{:.2f}", static_cast<double>(live_bytes) / (1 << 20))}});
  }
  std::vector<Row> kernels;
  for (const KernelProfile& sum : profile.kernels) {
    kernels.push_back({{sum.kernel, std::to_string(sum.steps), format("{:.4f}", sum.cost.ms), share(sum.cost),
                        format("{:.1f}", sum.cost.gflops())}});
  }
  page.heading("Time per layer");
  page.add(chart(Style::Bars, {times}, "first step", "last step"));
  page.table("lrrrr", {"kernel", "steps", "ms", "share", "GFLOP/s"}, kernels);
  page.table("rlllrrrr", {"step", "kernel", "source nodes", "output", "ms", "share", "GFLOP/s", "live MiB"}, steps,
             "Every step's time");
  page.heading("Memory over time");
  page.paragraph("The tensors that exist during each step, without the weights. A view counts as a copy.");
  page.add(chart(Style::Bars, {memory_over_time(profile)}, "0 ms", format("{:.3g} ms", profile.total.ms)));
}

}  // namespace plumb::report
