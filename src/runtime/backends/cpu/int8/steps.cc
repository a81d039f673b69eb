#include "runtime/backends/cpu/int8/steps.h"

namespace plumb::cpu {

void emit_interleaved_bytes(Lowering& plan, const std::vector<View>& parts, const View& out) {
  const std::vector<RowsRef> rows(parts.begin(), parts.end());
  plan.emit([rows, out = RowsRef(out), extent = Extent{parts[0].rows(), parts[0].columns()},
             tasks = plan.threads_for(out.size(), 2 * plan.costs().int8_copy)](const RunContext& context) {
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
