#include "backends/cpu/int8/steps.h"

namespace plumb::cpu {

bool lower_integer(Lowering& plan, const Node& node) {
  const auto is_empty = [&](ValueId value) { return value != no_value && element_count(plan.shape(value)) == 0; };
  if (is_empty(node.input(0)) || is_empty(node.outputs[0])) return false;
  for (const auto lower :
       {int8::lower_convolution, int8::lower_matmul, int8::lower_pool, int8::lower_mean, int8::lower_binary,
        int8::lower_lookup, int8::lower_quantize, int8::lower_rescale, int8::lower_dequantize}) {
    if (lower(plan, node)) return true;
  }
  return false;
}

void emit_interleaved_bytes(Lowering& plan, const std::vector<View>& parts, const View& out) {
  const std::vector<RowsRef> rows(parts.begin(), parts.end());
  plan.emit([rows, out = RowsRef(out), extent = Extent{parts[0].rows(), parts[0].columns()},
             tasks = plan.threads_for(static_cast<double>(out.size()) / 8)](const Context& context) {
    context.parallel_spans(extent.rows, tasks, [&](Span span, float*) {
      int8::ConstBytes from[3];
      for (size_t i = 0; i < rows.size(); ++i) {
        from[i] = {context.at<uint8_t>(rows[i].start) + span.first * rows[i].stride, rows[i].stride};
      }
      int8::kernels_of(context).interleave(from, static_cast<int>(rows.size()),
                                           {context.at<uint8_t>(out.start) + span.first * out.stride, out.stride},
                                           {span.size(), extent.columns});
    });
  });
}

}  // namespace plumb::cpu
