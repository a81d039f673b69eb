#include "tools/report/int8_table.h"

#include "runtime/core/format.h"

namespace plumb::report {

const char* precision_of(const Int8Layer& layer) {
  return !layer.float_reason.empty() ? "float" : layer.input_bits == 16 ? "int16" : "int8";
}

std::vector<std::vector<std::string>> output_table(const Int8Report& report) {
  std::vector<std::vector<std::string>> rows = {
      {"output", "cosine", "SQNR dB", "floor", "largest error", "top-1 agreement", "worst slice"}};
  for (const Int8Output& output : report.outputs) {
    rows.push_back(
        {output.name, format("{:.5f}", output.cosine), format("{:.1f}", output.sqnr_db),
         output.min_sqnr_db > 0 ? format("{:g}", output.min_sqnr_db) : "-",
         output.largest_error ? format("{:.3g}", *output.largest_error) : "-",
         output.agreement ? format("{:.1f}%", 100 * *output.agreement) : "-",
         output.worst_slice.empty() ? "-" : format("{:.1f} dB at {}", output.worst_slice_sqnr_db, output.worst_slice)});
  }
  return rows;
}

std::vector<std::string> remarks_on(const Int8Report& report) {
  std::vector<std::string> remarks;
  for (const Int8Input& input : report.inputs)
    remarks.push_back(format("input '{}': {:.2f}% of its judged values are clipped by the calibrated range", input.name,
                             100 * input.clipped));
  for (const Int8Output& output : report.outputs) {
    if (!output.accuracy || !output.float_accuracy) continue;
    remarks.push_back(format("output '{}': top-1 accuracy {:.2f}%, and {:.2f}% in float", output.name,
                             100 * *output.accuracy, 100 * *output.float_accuracy));
  }
  if (report.modelled_speedup)
    remarks.push_back(format("speed: {:.2f}x that of float, modelled from the layers' sizes; `plumb bench` measures it",
                             *report.modelled_speedup));
  return remarks;
}

}  // namespace plumb::report
