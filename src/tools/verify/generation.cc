#include "tools/verify/generation.h"

#include <algorithm>
#include <cmath>

#include "compiler/decoders/decoder.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/graph/decoder.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/quantize.h"
#include "runtime/session/model_access.h"
#include "tools/measure/generation.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {
namespace {

/// Together they pass the end of a cache's first panel.
constexpr int64_t prompt_tokens = 14;
constexpr int64_t single_tokens = 5;
constexpr int64_t context_length = 21;

/// A layer that rounds its inputs to few bits turns a last bit into a whole step, which the layers after it spread.
double least_sqnr_db(const Graph& step, Precision precision) {
  const bool is_coarse = std::ranges::any_of(step.nodes(), [&](const Node& node) {
    const DType dtype = step.type(node.outputs[0]).dtype;
    return node.op.as<BlockMatMul>() != nullptr || node.op.as<Quantize>() != nullptr ||
           (is_float(dtype) && size_of(dtype) == 2);
  });
  return is_coarse || precision == Precision::Float16 ? 15 : 70;
}

}  // namespace

void check_generation(const Model& model, SessionOptions options, VerifyReport& report) {
  Network plain = network_of(model);
  if (!plain.decoder) return;
  if (!plain.decoder->why_copied.empty())
    return report.note("a generator copies the whole past for each token, because " + plain.decoder->why_copied);
  const double least_db = least_sqnr_db(*plain.decoder->step, options.precision);
  plain.decoder = find_copying_decoder(plain);
  if (!plain.decoder)
    return report.findings.push_back(
        {"unexplained", "", "the stored decoder does not belong to the graph", "compile the model again"});
  const Model copying = make_model(std::move(plain));
  options.on_warning = nullptr;
  Generator wanted(copying, {.threads = options.threads, .plugins = options.plugins});
  Generator got(model, options);
  attend_to_noise(wanted, copying, context_length);
  attend_to_noise(got, model, context_length);
  const std::vector<int64_t> tokens = made_up_tokens(std::min(prompt_tokens + single_tokens, got.capacity()));
  const std::string& backend = options.backends.front();
  double lowest_db = HUGE_VAL;
  for (int64_t first = 0, end = std::max<int64_t>(std::ssize(tokens) - single_tokens, 1); end <= std::ssize(tokens);
       first = end++) {
    const auto logits = [&](Generator& generator) {
      const std::span<const float> values = generator.feed(std::span(tokens).subspan(first, end - first));
      return Values(values.begin(), values.end());
    };
    const double db = gap_between(logits(got), logits(wanted)).sqnr_db();
    if (!(db >= least_db)) {
      return report.findings.push_back(
          {"unexplained", "",
           format("on {}, after {} tokens, the logits from the cache keep only {:.1f} dB of the graph's", backend, end,
                  db),
           "run the model with a Session, which takes its past as inputs, and report this"});
    }
    lowest_db = std::min(lowest_db, db);
  }
  report.note(format("on {}, the cache follows the graph through a prompt and {} more tokens, {}", backend,
                     single_tokens,
                     std::isfinite(lowest_db) ? format("at {:.0f} dB or better", lowest_db) : "exactly"));
}

}  // namespace plumb
