#include "tools/verify/diagnosis/conclusions.h"

#include <algorithm>

#include "compiler/quantize/layer.h"
#include "runtime/core/convert.h"
#include "runtime/core/describe.h"
#include "runtime/core/format.h"
#include "tools/verify/diagnosis/misreadings.h"
#include "tools/verify/diagnosis/value_causes.h"

namespace plumb {
namespace {

constexpr const char* noise_name = "noise";

const char* precision_name(Rest rest) { return rest == Rest::Fp16Noise ? "fp16" : "int8"; }

/// Whether a cause is one of storing a tensor, which all dumps of a device share.
bool is_of_storage(const Cause& cause) {
  return cause.kind == "layout" || cause.name == "integer_codes" || cause.name == "dequantised";
}

Cause wrong_size(const Case& one, const Judgement& judgement) {
  const Dump& dump = *one.dump;
  const std::string held = dump.is_raw      ? format("{} bytes", dump.tensor.size())
                           : dump.has_shape ? to_string(dump.tensor)
                                            : format("{} values", dump.tensor.size());
  return {"shape",
          format("the data is {}, but the model gives {}{}", held, judgement.wanted.dtype, judgement.wanted.shape),
          "check the batch and input sizes that the converter was given, and that this is the right tensor", "size"};
}

std::optional<Cause> overflow(const Judgement& judgement) {
  if (std::isfinite(judgement.fit.gap.worst) && judgement.fit.gap.worst > 0) return std::nullopt;
  const std::optional<Rounding> rounding = rounding_of(judgement.got, judgement.wanted);
  if (rounding && rounding->rest == Rest::Unexplained) return rounding->cause;
  const Values& simulated = judgement.wanted.noises.overflowing;
  if (simulated.size() != judgement.got.size() || !(gap_between(judgement.got, simulated).error() <= 2e-2))
    return std::nullopt;
  return {{"precision", "fp16 overflows on the way to it: the model in fp16 has NaN or infinity in the same places",
           "run in fp32; `plumb verify MODEL` names the tensors that pass 65504", "overflow"}};
}

Cause noise_cause(const Judgement& judgement, Rest rest) {
  const std::optional<Rounding> rounding = rounding_of(judgement.fit.restored, judgement.wanted);
  const Noise& noise = rest == Rest::Fp16Noise ? judgement.wanted.noises.fp16 : judgement.wanted.noises.int8;
  const Gap& gap = judgement.fit.gap;
  const char* name = precision_name(rest);
  return {
      "precision",
      rounding
          ? rounding->cause.message
          : format(
                "its error is {0} noise: it keeps {1:.1f} dB, and an honest {0} device may keep as few as {2:.1f} here",
                name, gap.sqnr_db(), Gap{.rms = std::max(noise.rms, gap.rms), .signal = gap.signal}.sqnr_db()),
      format("if the device runs in {0}, nothing is broken: add --expect {0}", name), noise_name};
}

class Conclusions {
 public:
  Conclusions(const std::vector<Case>& cases, Outcome outcome, const Truth& truth, Rest expected, VerifyReport& report)
      : cases_(cases),
        outcome_(std::move(outcome)),
        judgements_(outcome_.judgements),
        truth_(truth),
        expected_(expected),
        report_(report) {}

  void draw(const std::function<Noises(ValueId)>& total_noise) {
    doubt_lone_noise();
    std::vector<std::string> verdicts;
    for (size_t i = 0; i < cases_.size(); ++i) verdicts.push_back(add_findings(i));
    const bool noise_is_finding = add_noise(verdicts);
    for (size_t i = 0; i < cases_.size(); ++i) add_row(i, verdicts[i], noise_is_finding, total_noise);
  }

 private:
  bool is_noisy(size_t i) const { return judgements_[i].fit.is_noise() && judgements_[i].fit.rest != Rest::Nothing; }

  /// An int8 device has noise in most layers. Where just one or two have that much, it is a fault.
  void doubt_lone_noise() {
    if (expected_ == Rest::Int8Noise) return;
    int64_t layers = 0;
    int64_t exact = 0;
    int64_t noisy = 0;
    for (const Judgement& judgement : judgements_) {
      if (std::ranges::none_of(judgement.nodes,
                               [&](NodeId id) { return quantize::is_layer(truth_.graph().node(id).op); }))
        continue;
      ++layers;
      exact += judgement.fit.rest == Rest::Nothing && judgement.fit.causes.empty() ? 1 : 0;
      noisy += judgement.fit.rest == Rest::Int8Noise ? 1 : 0;
    }
    const bool is_lone = noisy < std::max<int64_t>(2, layers / 10) && (exact > 0 || layers >= 8);
    for (Judgement& judgement : judgements_) {
      if (judgement.fit.rest != Rest::Int8Noise) continue;
      if (expected_ == Rest::Fp16Noise ||
          (is_lone && !common_step(judgement.got) && !rounding_of(judgement.got, judgement.wanted)))
        judgement.fit.rest = Rest::Rough;
    }
  }

  Cause unexplained(const Judgement& judgement) const {
    const Values& got = judgement.fit.read.empty() ? judgement.got : judgement.fit.read;
    const Expectation& wanted = judgement.wanted;
    const Gap gap = gap_between(got, wanted.values);
    const std::string detail = got.size() > 1 && got == Values(got.size(), got[0])
                                   ? format("every element is {:g}", got[0])
                                   : compare(Tensor::from(wanted.shape, got), Tensor::from(wanted.shape, wanted.values),
                                             tolerance_of(DType::Float32))
                                         .detail;
    const std::string figures =
        std::isfinite(gap.rms) ? format("; cosine {:.4f}, SQNR {:.1f} dB", gap.cosine, gap.sqnr_db()) : "";
    if (const Node* node = main_node(judgement)) {
      return {"unexplained",
              format("{} gives something else from the device's own inputs, and no known cause reproduces it: {}{}",
                     describe_with_attributes(*node), detail, figures),
              "check this layer's weights and attributes in the converted model, or run it on the CPU", "unexplained"};
    }
    return {"unexplained", format("no known cause reproduces it: {}{}", detail, figures),
            "check that both sides had the same input, and dump the layers before it to narrow the search",
            "unexplained"};
  }

  /// Of a case that is one layer away from the data before it.
  const Node* main_node(const Judgement& judgement) const {
    constexpr size_t most_nodes = 6;
    if (judgement.nodes.empty() || judgement.nodes.size() > most_nodes) return nullptr;
    const auto is_layer = [&](NodeId id) { return quantize::is_layer(truth_.graph().node(id).op); };
    const auto layers = std::ranges::count_if(judgement.nodes, is_layer);
    if (layers > 1) return nullptr;
    return &truth_.graph().node(layers == 1 ? *std::ranges::find_if(judgement.nodes, is_layer)
                                            : judgement.nodes.back());
  }

  /// A fault drives values out of ranges that suit the right ones, and nobody misses what a Relu drops next.
  bool clips_harmlessly(size_t i) const {
    const Judgement& judgement = judgements_[i];
    const auto clamp =
        std::ranges::find_if(cases_[i].alternatives, [](const Alternative& other) { return !other.cause; });
    const bool is_clamped = clamp != cases_[i].alternatives.end();
    const bool may_be_driven = judgement.reads_dumps || outcome_.has_wrong_input[i] || judgement.misread != no_node;
    if (judgement.fit.read.empty() || !(may_be_driven || is_clamped)) return false;
    if (std::ranges::find(judgement.fit.causes, "factor", &Cause::name) != judgement.fit.causes.end()) return false;
    const auto [low, high] = std::ranges::minmax(judgement.fit.read);
    const auto is_below = [&, bound = low - 0.05 * (high - low)](double value) { return value < bound; };
    const auto is_above = [&, bound = high + 0.05 * (high - low)](double value) { return value > bound; };
    const Values right = to_doubles(truth_.tensor(is_clamped ? clamp->value : cases_[i].target.value));
    const int64_t cut =
        (std::ranges::any_of(judgement.wanted.values, is_below) ? std::ranges::count_if(right, is_below) : 0) +
        (std::ranges::any_of(judgement.wanted.values, is_above) ? std::ranges::count_if(right, is_above) : 0);
    return judgement.fit.rest >= Rest::Int8Noise && 50 * cut < std::ssize(right);
  }

  std::vector<Cause> causes_of(size_t i) const {
    const Judgement& judgement = judgements_[i];
    const Fit& fit = judgement.fit;
    if (!fit.holds() && !(outcome_.has_wrong_input[i] && fit.rest == Rest::Rough)) {
      if (judgement.got.size() != judgement.wanted.values.size()) return {wrong_size(cases_[i], judgement)};
      return {overflow(judgement).value_or(unexplained(judgement))};
    }
    std::vector<Cause> causes = fit.causes;
    std::erase_if(causes, [&](const Cause& cause) { return cause.name == "clipping" && clips_harmlessly(i); });
    if (!causes.empty() && fit.rest != Rest::Nothing)
      causes.front().message += format("; with that undone it keeps {:.1f} dB", fit.gap.sqnr_db());
    // A flat array claims no shape, and another layout or tensor has its own.
    const Tensor& given = cases_[i].dump->tensor;
    const Shape& shape = judgement.wanted.shape;
    const auto moves = [](const Cause& cause) { return cause.kind == "layout" || cause.kind == "order"; };
    if (cases_[i].dump->has_shape && given.rank() > 1 && given.shape() != shape &&
        std::ranges::none_of(causes, moves)) {
      causes.push_back({"shape", format("its shape is {}, but the model's is {}", given.shape(), shape),
                        format("reshape it to {}; the elements are in the right order", shape), "shape"});
    }
    return causes;
  }

  std::string add_findings(size_t i) {
    const std::string& name = cases_[i].target.name;
    std::string verdict = outcome_.has_wrong_input[i] ? outcome_.input_kind + " of the input" : "";
    for (const Cause& cause : causes_of(i)) {
      verdict += (verdict.empty() ? "" : ", ") + cause.kind;
      if (const auto first = stored_alike_.find(cause.name); first != stored_alike_.end() && is_of_storage(cause)) {
        affect(report_.add(first->second, cause), name);
        continue;
      }
      Finding& finding = report_.add(name, cause);
      if (is_of_storage(cause) && !cases_[i].is_output) stored_alike_[cause.name] = name;
      const Node* node = main_node(judgements_[i]);
      if (judgements_[i].misread != no_node) node = &truth_.graph().node(judgements_[i].misread);
      if (node != nullptr && !is_of_storage(cause) && cause.kind != "order") finding.op = to_string(node->op);
    }
    return verdict;
  }

  /// One finding stands for the noise of all tensors. Beside a real fault it is only a note.
  bool add_noise(const std::vector<std::string>& verdicts) {
    std::vector<size_t> noisy;
    for (size_t i = 0; i < cases_.size(); ++i) {
      if (is_noisy(i) && verdicts[i].empty() && judgements_[i].fit.rest > expected_) noisy.push_back(i);
    }
    std::vector<Finding>& findings = report_.findings;
    if (!noisy.empty()) {
      const size_t worst = *std::ranges::max_element(noisy, {}, [&](size_t i) { return judgements_[i].fit.rest; });
      const Cause cause = noise_cause(judgements_[worst], judgements_[worst].fit.rest);
      auto finding = std::ranges::find(findings, noise_name, &Finding::cause);
      // An earlier run may have had less.
      if (finding != findings.end() && finding->fix < cause.fix) findings.erase(finding);
      finding = std::ranges::find(findings, noise_name, &Finding::cause);
      Finding& one = finding != findings.end() ? *finding : report_.add(cases_[worst].target.name, cause);
      for (const size_t i : noisy) {
        if (cases_[i].target.name != one.tensor) affect(one, cases_[i].target.name);
      }
    }
    const auto finding = std::ranges::find(findings, noise_name, &Finding::cause);
    if (finding == findings.end() || findings.size() == 1) return finding != findings.end();
    report_.note(format("at '{}', {}; {}", finding->tensor, finding->message, finding->fix));
    findings.erase(finding);
    return false;
  }

  void add_row(size_t i, const std::string& verdict, bool noise_is_finding,
               const std::function<Noises(ValueId)>& total_noise) {
    const Case& one = cases_[i];
    const Judgement& judgement = judgements_[i];
    const Tensor wanted = truth_.tensor(one.target.value);
    Comparison row = {one.dump->label, one.target.name, wanted.shape(), verdict};
    const Values& got = judgement.fit.read.empty() ? judgement.got : judgement.fit.read;
    if (std::ssize(got) == wanted.size()) {
      const Gap gap = gap_between(got, to_doubles(wanted));
      row.error = gap.error();
      row.cosine = gap.cosine;
      row.sqnr_db = gap.sqnr_db();
    }
    if (has_layers_) row.own_sqnr_db = judgement.own_sqnr_db;
    if (verdict.empty()) {
      const bool is_noise = is_noisy(i);
      const bool differs =
          judgement.reads_dumps && (has_fault_ || !has_noise_) &&
          Fit::plain(got, Expectation::of(wanted, one.dump->slack, is_noise ? total_noise(one.target.value) : Noises()))
                  .rest > (is_noise ? Rest::Int8Noise : Rest::Nothing);
      row.verdict = differs                                              ? "inherited"
                    : !is_noise                                          ? "ok"
                    : noise_is_finding && judgement.fit.rest > expected_ ? "precision"
                                                                         : "noise";
    }
    has_fault_ = has_fault_ || row.is_wrong();
    has_noise_ = has_noise_ || is_noisy(i);
    if (row.is_wrong() && row.error && !report_.fault) keep_fault(i);
    report_.comparisons.push_back(std::move(row));
  }

  /// The step runs from the true values of the dumps before it, which are known to be right.
  void keep_fault(size_t index) {
    const Case& one = cases_[index];
    Truth::Observed right;
    for (size_t i = 0; i < index; ++i) {
      if (cases_[i].place != one.place && truth_.graph().constant(cases_[i].place) == nullptr)
        right[cases_[i].place] = truth_.tensor(cases_[i].place);
    }
    const Judgement& judgement = judgements_[index];
    const Tensor wanted = truth_.tensor(one.target.value);
    const Values& got = std::ssize(judgement.got) == wanted.size() ? judgement.got : judgement.fit.read;
    report_.fault = isolate(truth_.replay({one.target.value}, right), one.target.value, one.target.name,
                            Tensor::from(wanted.shape(), got));
  }

  const std::vector<Case>& cases_;
  Outcome outcome_;
  std::vector<Judgement>& judgements_;
  const Truth& truth_;
  Rest expected_;
  VerifyReport& report_;
  std::map<std::string, std::string> stored_alike_;  ///< By the name of a cause, the first inner tensor that has it.
  bool has_layers_ = std::ranges::any_of(judgements_, &Judgement::reads_dumps);
  // In the rows so far.
  bool has_fault_ = false;
  bool has_noise_ = false;
};

}  // namespace

void conclude(const std::vector<Case>& cases, Outcome outcome, const Truth& truth,
              const std::function<Noises(ValueId)>& total_noise, Rest expected, VerifyReport& report) {
  Conclusions(cases, std::move(outcome), truth, expected, report).draw(total_noise);
}

}  // namespace plumb
