#include "tools/verify/diagnosis/diagnose.h"

#include <algorithm>

#include "compiler/quantize/source_names.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/session/inputs.h"
#include "tools/verify/conversion.h"
#include "tools/verify/diagnosis/alternatives.h"
#include "tools/verify/diagnosis/conclusions.h"
#include "tools/verify/diagnosis/examination.h"
#include "tools/verify/diagnosis/feed_search.h"
#include "tools/verify/diagnosis/piece.h"
#include "tools/verify/diagnosis/value_causes.h"
#include "tools/verify/rounding.h"

namespace plumb {
namespace {

class Diagnosis {
 public:
  Diagnosis(const Network& source, std::span<const Tensor> inputs, const DiagnosisOptions& options,
            VerifyReport& report)
      : signature_(source.signature),
        truth_(source.provenance.int8 ? with_real_inner_tensors(source) : *source.graph, graph_inputs(source, inputs)),
        options_(options),
        report_(report) {}

  void run(const Dumps& dumps) {
    open_cases(dumps.tensors, dumps.unread);
    Examination examination(truth_, cases_, options_.expected);
    Outcome outcome = {examination.judgements(), std::vector<bool>(cases_.size())};
    excuse_float32_rounding(outcome.judgements);
    blame_inputs(examination, outcome);
    conclude(
        cases_, std::move(outcome), truth_, [&](ValueId value) { return examination.total_noise(value); },
        options_.expected, report_);
  }

 private:
  void open_cases(const std::vector<Dump>& dumps, const std::vector<std::string>& unread) {
    const Pairing pairing = pair_dumps(dumps, signature_, truth_);
    outputs_ = pairing.outputs;
    std::vector<std::string> strangers;
    for (size_t i = 0; i < dumps.size(); ++i) {
      const Target& target = pairing.targets[i];
      if (target.value == no_value) {
        strangers.push_back(dumps[i].label);
        continue;
      }
      const ValueId place = truth_.find(target.name);
      const bool is_output = std::ranges::find(outputs_, target.value, &Target::value) != outputs_.end();
      Case& one = cases_.emplace_back(Case{&dumps[i], target, place == no_value ? target.value : place, is_output});
      one.alternatives = alternatives_of(one, outputs_, truth_);
    }
    if (cases_.empty()) {
      fail(ErrorCode::InvalidArgument, "none of {} has the name, number or values of a tensor; the outputs are {}",
           quoted_list(strangers), describe_tensors(signature_.outputs));
    }
    std::ranges::stable_sort(cases_, {}, &Case::place);
    report_strangers(dumps, unread, pairing);
  }

  void report_strangers(const std::vector<Dump>& dumps, const std::vector<std::string>& unread,
                        const Pairing& pairing) {
    std::vector<std::string> absent;
    for (const Target& output : outputs_) {
      const auto gives_it = [&](const Case& one) { return one.target.value == output.value; };
      if (std::any_of(cases_.begin(), cases_.end(), gives_it)) continue;
      absent.push_back(output.name);
      report_.leave_uncompared(output.name);
    }
    // A converter names tensors of its own making. But while an output is missing, any stranger may be that output.
    const auto report = [&](const std::string& file, std::string_view problem, bool may_be_output) {
      if (absent.empty() || !may_be_output) return report_.note(format("'{}' was not compared: {}", file, problem));
      report_.add(file,
                  {"unmatched", format("{}, and the data lacks the output {}", problem, quoted_list(absent)),
                   "if it is that output, save it under the output's name; if not, add the output or remove the file"});
    };
    for (size_t i = 0; i < dumps.size(); ++i) {
      if (pairing.targets[i].value != no_value) continue;
      // A numbered file claims to be one of the model's. A number past the files' count is a name, as PyTorch gives.
      if (dumps[i].number &&
          (*dumps[i].number <= std::ssize(dumps) || dumps[i].names.front() != format("{}", *dumps[i].number))) {
        report_.add(dumps[i].label,
                    {"unexplained", "it resembles none of the model's tensors", "name the file after its tensor"});
      } else {
        report(dumps[i].label, "it has neither the name nor the values of a tensor",
               !dumps[i].names.front().ends_with(equalized_suffix));
      }
    }
    for (const std::string& file : unread)
      report(file, "it is no .npy, .npz, .pb, .raw, .bin or text of numbers", true);
  }

  /// An ill-conditioned model makes much of float32's own rounding.
  void excuse_float32_rounding(std::vector<Judgement>& judgements) const {
    std::vector<size_t> open;
    ValueIds values;
    for (size_t i = 0; i < cases_.size(); ++i) {
      const Judgement& judgement = judgements[i];
      const bool is_quantised =
          judgement.fit.is_noise() && (options_.expected != Rest::Nothing || common_step(judgement.got) ||
                                       rounding_of(judgement.got, judgement.wanted));
      if (judgement.fit.rest == Rest::Nothing || !judgement.fit.causes.empty() || judgement.fit.read.empty() ||
          is_quantised)
        continue;
      open.push_back(i);
      values.push_back(cases_[i].target.value);
    }
    constexpr int random_trial = 2;
    RoundingNoise noise(random_trial);
    const std::vector<Tensor> noisy = unless_refused([&] { return truth_.replay(values, {}).run(values, &noise); });
    for (size_t i = 0; i < noisy.size(); ++i) {
      Judgement& judgement = judgements[open[i]];
      const Values wanted = to_doubles(truth_.tensor(values[i]));
      if (noisy[i].size() != std::ssize(wanted) || judgement.got.size() != wanted.size()) continue;
      const Gap real = gap_between(judgement.got, wanted);
      const Gap simulated = gap_between(to_doubles(noisy[i]), wanted);
      // The simulated noise is already generous.
      if (std::isfinite(simulated.worst) && real.worst <= 2 * simulated.worst && real.rms <= 2 * simulated.rms)
        judgement.fit.rest = Rest::Nothing;
    }
  }

  /// Whether the suspects together are better accounted for by `after`, with `added` more causes at the inputs.
  bool is_convincing(const std::vector<size_t>& suspects, const std::vector<Judgement>& before,
                     const std::vector<Judgement>& after, size_t added) const {
    constexpr double each_cause_db = 3;
    double weights = 0;
    double gain = 0;
    double spread = 0;
    double noise_after = 0;
    double unexplained_after = 0;
    Standing standing = Standing::Noise;
    for (const size_t i : suspects) {
      const Fit& former = before[i].fit;
      const Fit& fit = after[i].fit;
      if (former.is_noise() && former.is_blunt && fit.is_noise()) continue;
      const double weight = weight_of(std::ssize(before[i].wanted.values));
      weights += weight;
      gain += weight * (gain_db(std::min(fit.misfit, 10.0), std::min(former.misfit, 10.0)) -
                        each_cause_db * (fit.complexity - former.complexity));
      spread += std::isfinite(former.misfit) ? former.gap.spread : fit.gap.spread;
      standing = std::max(standing, former.complexity > fit.complexity ? Standing::Wrong : standing_of(former));
      noise_after += fit.is_noise() ? weight : 0;
      unexplained_after += fit.rest == Rest::Unexplained ? weight : 0;
    }
    const double needed = needed_gain_db(standing, 2 * noise_after >= weights ? Rest::Int8Noise : Rest::Rough, spread);
    return weights > 0 && 2 * unexplained_after <= weights &&
           gain / weights >= needed + static_cast<double>(added - 1) * each_cause_db / 2;
  }

  void blame_inputs(Examination& examination, Outcome& outcome) {
    std::vector<size_t> suspects;
    std::vector<const Case*> suspect_cases;
    int64_t evidence = 0;
    for (size_t i = 0; i < cases_.size(); ++i) {
      const Judgement& judgement = outcome.judgements[i];
      const bool is_input = truth_.graph().producer(cases_[i].place) == nullptr;
      // An input that was dumped shows what happened to it, and a mistake says more than a factor.
      const bool is_settled = judgement.fit.rest == Rest::Nothing && (judgement.fit.causes.empty() || !is_input);
      if (!judgement.reads_inputs || is_settled || judgement.wanted.values.empty()) continue;
      suspects.push_back(i);
      suspect_cases.push_back(&cases_[i]);
      evidence += std::ssize(judgement.wanted.values);
    }
    if (suspects.empty()) return;
    const Feed feed =
        unless_refused([&] { return search_feeds(suspect_cases, truth_, signature_.inputs, options_.feeding); });
    // Some bound fits any single number.
    if (feed.mistakes.empty() || (evidence < 2 && feed.mistakes.back().stage == Mistake::Stage::Range)) return;
    const std::optional<Truth> fed = fed_with(truth_, feed.inputs);
    if (!fed) return;
    const Examination again(*fed, cases_, options_.expected, &examination);
    if (!is_convincing(suspects, outcome.judgements, again.judgements(), feed.mistakes.size())) return;
    for (size_t i = 0; i < cases_.size(); ++i) {
      // Those that were right stay so, though the other inputs ran on other kernels.
      if (outcome.judgements[i].fit.rest != Rest::Nothing || !outcome.judgements[i].fit.causes.empty())
        outcome.judgements[i] = again.judgements()[i];
    }
    for (const Mistake& mistake : feed.mistakes) {
      Finding& finding = report_.add(signature_.inputs[mistake.input].name, mistake.cause);
      outcome.input_kind = finding.kind;
      for (const size_t i : suspects) {
        outcome.has_wrong_input[i] = outcome.judgements[i].fit.rest != Rest::Unexplained;
        if (outcome.has_wrong_input[i]) affect(finding, cases_[i].target.name);
      }
    }
  }

  const Signature& signature_;
  Truth truth_;
  const DiagnosisOptions& options_;
  VerifyReport& report_;
  std::vector<Case> cases_;
  std::vector<Target> outputs_;
};

}  // namespace

void diagnose(const Network& source, std::span<const Tensor> inputs, const Dumps& dumps,
              const DiagnosisOptions& options, VerifyReport& report) {
  Diagnosis(source, inputs, options, report).run(dumps);
  report.ok = report.ok && report.findings.empty();
}

}  // namespace plumb
