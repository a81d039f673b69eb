#include "cli/int8_report.h"

#include <algorithm>

#include "cli/console.h"

namespace plumb::cli {
namespace {

bool is_int8(const Int8Layer& layer) { return layer.float_reason.empty(); }

Json layer_json(const Int8Layer& layer) {
  return Json::object({{"name", layer.name},
                       {"op", layer.op},
                       {"precision", is_int8(layer) ? "int8" : "float"},
                       {"reason", is_int8(layer) ? Json() : Json(layer.float_reason)},
                       {"scale", is_int8(layer) ? Json(layer.scale) : Json()},
                       {"clipped", layer.clipped},
                       {"cosine", layer.cosine},
                       {"sqnr_db", layer.sqnr_db}});
}

Json output_json(const Int8Output& output) {
  return Json::object({{"name", output.name},
                       {"cosine", output.cosine},
                       {"sqnr_db", output.sqnr_db},
                       {"worst_slice", output.worst_slice.empty() ? Json() : Json(output.worst_slice)},
                       {"worst_slice_sqnr_db", output.worst_slice_sqnr_db}});
}

}  // namespace

Json int8_json(const Int8Report& report) {
  return Json::object({{"method", report.method},
                       {"min_sqnr_db", report.min_sqnr_db},
                       {"calibration_samples", report.calibration_samples},
                       {"held_out_samples", report.held_out_samples},
                       {"layers", json_array(report.layers, layer_json)},
                       {"outputs", json_array(report.outputs, output_json)}});
}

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
                format("{:.1f}", layer.sqnr_db), is_int8(layer) ? "int8" : format("float ({})", layer.float_reason)});
  }
  layers.print();
  print_line();
  Table outputs("lrrl");
  outputs.add({"output", "cosine", "SQNR dB", "worst slice"});
  for (const Int8Output& output : report.outputs) {
    outputs.add(
        {output.name, format("{:.5f}", output.cosine), format("{:.1f}", output.sqnr_db),
         output.worst_slice.empty() ? "-" : format("{:.1f} dB at {}", output.worst_slice_sqnr_db, output.worst_slice)});
  }
  outputs.print();
}

}  // namespace plumb::cli
