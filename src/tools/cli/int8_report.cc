#include "tools/cli/int8_report.h"

#include <algorithm>

#include "tools/command/console.h"
#include "tools/report/int8_table.h"

namespace plumb::cli {
namespace {

bool is_int8(const Int8Layer& layer) { return layer.float_reason.empty(); }

}  // namespace

void print_int8(const Int8Report& report) {
  print_line();
  print("int8: {} of {}, by {} on {}, measured on {} more; {}",
        std::count_if(report.layers.begin(), report.layers.end(), is_int8), count_of(report.layers.size(), "layer"),
        report.method, count_of(report.calibration_samples, "sample"), report.held_out_samples,
        report.min_sqnr_db > 0 ? format("floor {} dB", report.min_sqnr_db) : "no floor");
  Table layers("llrrrrl");
  layers.add({"layer", "op", "input scale", "clipped", "cosine", "SQNR dB", "precision"});
  for (const Int8Layer& layer : report.layers) {
    layers.add({layer.name, layer.op, is_int8(layer) ? format("{:.3g}", layer.scale) : "-",
                is_int8(layer) ? format("{:.3f}%", 100 * layer.clipped) : "-", format("{:.5f}", layer.cosine),
                format("{:.1f}", layer.sqnr_db),
                is_int8(layer) ? report::precision_of(layer) : format("float ({})", layer.float_reason)});
  }
  layers.print();
  print_line();
  Table outputs("lrrrrrl");
  for (const std::vector<std::string>& row : report::output_table(report)) outputs.add(row);
  outputs.print();
  for (const std::string& remark : report::remarks_on(report)) print("{}", remark);
}

}  // namespace plumb::cli
