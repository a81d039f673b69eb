#include "tools/report/int8_page.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/format.h"
#include "tools/report/charts.h"
#include "tools/report/int8_table.h"
#include "tools/report/sections.h"

namespace plumb::report {
namespace {

void add_outputs(Page& page, const Int8Report& result) {
  const std::vector<std::vector<std::string>> table = output_table(result);
  std::vector<Row> rows;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const Int8Output& output = result.outputs[i];
    rows.push_back(
        {table[i + 1], output.min_sqnr_db > 0 && output.sqnr_db < output.min_sqnr_db ? Tone::Bad : Tone::Plain});
  }
  page.heading("Outputs against the float model");
  page.table("lrrrrrl", table[0], rows);
  for (const std::string& remark : remarks_on(result)) page.paragraph(remark);
}

void add_layers(Page& page, const Int8Report& result) {
  Series noise = {"noise, as a share of the signal"};
  Series clipped = {"% of the input that is clipped"};
  std::vector<Row> rows;
  for (const Int8Layer& layer : result.layers) {
    const bool is_int8 = layer.float_reason.empty();
    noise.marks.push_back({std::pow(10, -layer.sqnr_db / 20), layer.name});
    clipped.marks.push_back({100 * layer.clipped, layer.name});
    rows.push_back({{layer.name, layer.op, is_int8 ? format("{:.4g}", layer.scale) : "",
                     is_int8 ? format("{:.3f}%", 100 * layer.clipped) : "", format("{:.5f}", layer.cosine),
                     format("{:.1f}", layer.sqnr_db), is_int8 ? precision_of(layer) : "float: " + layer.float_reason}});
  }
  page.heading("Error by depth");
  page.add(chart(Style::LogLines, {noise}, "first layer", "last layer"));
  if (std::any_of(result.layers.begin(), result.layers.end(), [](const Int8Layer& it) { return it.clipped > 0; })) {
    page.add(chart(Style::Bars, {clipped}, "first layer", "last layer"));
  } else {
    page.paragraph("No layer clips its calibration data.");
  }
  page.table("llrrrrl", {"layer", "op", "scale", "clipped", "cosine", "SQNR, dB", "precision"}, rows);
}

}  // namespace

void write_int8_page(const std::string& path, const std::string& name, const Signature& source, const Signature& model,
                     const Int8Report& result, const std::string& failure) {
  const auto in_int8 = std::count_if(result.layers.begin(), result.layers.end(),
                                     [](const Int8Layer& layer) { return layer.float_reason.empty(); });
  const std::string floor =
      result.min_sqnr_db > 0 ? format("the floor of {:g} dB holds", result.min_sqnr_db) : "there is no floor";
  Page page(
      format("plumb compile --int8: {}", name), failure.empty() ? Tone::Good : Tone::Bad,
      failure.empty() ? "PASS" : "FAIL",
      failure.empty() ? format("{} of {} layers are int8, and {}.", in_int8, result.layers.size(), floor) : failure);
  page.paragraph(format("Calibrated by {} on {} samples, and measured on {} others.", result.method,
                        result.calibration_samples, result.held_out_samples));
  add_interfaces(page, source, model, {});
  add_outputs(page, result);
  add_layers(page, result);
  page.write(path);
}

}  // namespace plumb::report
