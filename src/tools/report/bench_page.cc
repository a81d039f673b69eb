#include "runtime/core/format.h"
#include "tools/report/pages.h"
#include "tools/report/sections.h"

namespace plumb::report {

void write_bench_page(const std::string& path, const Model& model, const Timing& timing, const std::string& setting,
                      const Profile& profile) {
  Page page(format("plumb bench: {}", model.name()), Tone::Plain, format("{:.4g} ms", timing.median_ms),
            format("The median of {} runs; p90 {:.4g} ms, least {:.4g} ms, first run {:.4g} ms. {}", timing.runs,
                   timing.p90_ms, timing.min_ms, timing.first_run_ms, setting));
  add_interface(page, model.signature());
  add_profile(page, profile);
  page.write(path);
}

}  // namespace plumb::report
