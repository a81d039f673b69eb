#include "tools/verify/diagnosis/diagnose.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/source_names.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/session/inputs.h"
#include "tools/verify/conversion.h"
#include "tools/verify/diagnosis/layout_causes.h"
#include "tools/verify/diagnosis/pairing.h"
#include "tools/verify/diagnosis/whole_model.h"

namespace plumb {
namespace {

/// A dump, and what is known of it so far.
struct Case {
  const Dump* dump = nullptr;
  Target target;
  ValueId place = no_value;  ///< Its value in the graph's own layout, which orders the cases.
  Tensor wanted;
  Values got;  ///< The reading that was explained, or else the likeliest.
  Explanation causes;
  bool inherited = false;  ///< It follows from a wrong tensor or input before it.
  std::string verdict;

  bool has_right_size() const { return std::ssize(got) == wanted.size(); }
  Expectation expectation() const { return Expectation::of(wanted, dump->slack); }
  Tensor as_tensor() const { return Tensor::from(wanted.shape(), got); }
};

Cause unexplained(const Case& one) {
  if (!one.has_right_size()) {
    const std::string held = one.dump->is_raw      ? format("{} bytes", one.dump->tensor.size())
                             : one.dump->has_shape ? to_string(one.dump->tensor)
                                                   : format("{} values", one.got.size());
    return {"shape", format("the data is {}, but the model gives {}", held, one.wanted),
            "check the batch and input sizes that the converter was given, and that this is the right tensor"};
  }
  const Tensor wanted = convert(one.wanted, DType::Float64);
  const Gap gap = gap_between(one.got, to_doubles(wanted));
  const bool constant = one.got.size() > 1 && one.got == Values(one.got.size(), one.got[0]);
  const std::string detail = constant ? format("every element is {:g}", one.got[0])
                                      : compare(one.as_tensor(), wanted, tolerance_of(DType::Float32)).detail;
  return {"unexplained",
          format("no known cause reproduces it: {}{}", detail,
                 std::isfinite(gap.rms) ? format("; cosine {:.4f}, SQNR {:.1f} dB", gap.cosine, gap.sqnr_db()) : ""),
          "check that both sides had the same input, and dump the layers before it to narrow the search"};
}

class Diagnosis {
 public:
  Diagnosis(const Network& source, std::span<const Tensor> inputs, VerifyReport& report)
      : signature_(source.signature),
        truth_(source.provenance.int8 ? with_real_inner_tensors(source) : *source.graph, graph_inputs(source, inputs)),
        report_(report) {}

  void run(const Dumps& dumps, const ImageOptions& image) {
    open_cases(dumps.tensors, dumps.unread);
    for (Case& one : cases_) examine(one);
    blame_inputs(image);
    blame_rounding();
    Truth::Observed before;
    for (Case& one : cases_) {
      conclude(one, before);
      observe(one, before);
    }
  }

 private:
  void open_cases(const std::vector<Dump>& dumps, const std::vector<std::string>& unread) {
    const Pairing pairing = pair_dumps(dumps, signature_, truth_);
    std::vector<std::string> strangers;
    for (size_t i = 0; i < dumps.size(); ++i) {
      const Target& target = pairing.targets[i];
      if (target.value == no_value) {
        strangers.push_back(dumps[i].label);
        continue;
      }
      const Tensor wanted = truth_.tensor(target.value);
      const ValueId place = truth_.find(target.name);
      cases_.push_back(
          {&dumps[i], target, place == no_value ? target.value : place, wanted, dumps[i].readings(wanted).front()});
    }
    if (cases_.empty()) {
      fail(ErrorCode::InvalidArgument, "none of {} has the name, number or values of a tensor; the outputs are {}",
           quoted_list(strangers), describe_tensors(signature_.outputs));
    }
    std::stable_sort(cases_.begin(), cases_.end(), [](const Case& a, const Case& b) { return a.place < b.place; });
    known_ = outputs_ = pairing.outputs;
    for (const Case& one : cases_) known_.push_back(one.target);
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
      // A numbered file claims to be one of the model's.
      if (dumps[i].number) {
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

  /// Tries each reading of the dump, and keeps the first that `explain` accounts for.
  template <class Explain>
  bool attempt(Case& one, const Tensor& wanted, const Explain& explain) {
    const Expectation expectation = Expectation::of(wanted, one.dump->slack);
    for (Values& got : one.dump->readings(wanted)) {
      one.causes = explain(got, expectation);
      if (!one.causes) continue;
      one.got = std::move(got);
      return true;
    }
    return false;
  }

  static Explanation as_it_is(const Values& got, const Expectation& wanted) {
    return wanted.is_met_by(got) ? Explanation(std::vector<Cause>()) : std::nullopt;
  }

  static Explanation by_any_cause(const Values& got, const Expectation& wanted) {
    const Explanation causes = got.size() == wanted.values.size() ? explain_values(got, wanted) : std::nullopt;
    return causes ? causes : explain_layout(got, wanted);
  }

  void examine(Case& one) {
    const auto by_earlier_layout = [&](const Values& got, const Expectation& wanted) {
      return explain_earlier_layout(got, truth_, one.target.value, wanted.slack);
    };
    const auto as_noisy_copy = [&](const Values& got, const Expectation& wanted) {
      if (got.size() != wanted.values.size()) return explain_layout(got, wanted);
      const double former_rms = one.has_right_size() ? gap_between(one.got, to_doubles(one.wanted)).rms : HUGE_VAL;
      return reproduces(got, wanted.values, former_rms) ? std::vector<Cause>() : by_any_cause(got, wanted);
    };
    const bool right = attempt(one, one.wanted, as_it_is);
    const bool settled = right || is_inherited(one) || is_swapped(one, known_, as_it_is) ||
                         attempt(one, one.wanted, by_any_cause) || attempt(one, one.wanted, by_earlier_layout);
    // An inner tensor resembles its neighbours too often to allow it a swap and another cause at once.
    const auto is_own = [&](const Target& output) { return output.value == one.target.value; };
    if (!settled && std::any_of(outputs_.begin(), outputs_.end(), is_own)) is_swapped(one, outputs_, as_noisy_copy);
    observe(one, observed_);
  }

  void observe(const Case& one, Truth::Observed& observed) const {
    if (!one.has_right_size() || truth_.graph().constant(one.place) != nullptr) return;
    const Tensor tensor = convert(one.as_tensor(), one.wanted.dtype());
    observed[one.place] = one.place == one.target.value ? tensor : truth_.from_source_layout(tensor, one.target.name);
  }

  /// Also from tensors that were right, since a function such as Log magnifies their rounding.
  bool is_inherited(Case& one) {
    if (observed_.contains(one.place)) return false;
    const ValueIds values = {one.target.value};
    const Replay replay = truth_.replay(values, observed_);
    const auto was_dumped = [&](const auto& given) { return observed_.contains(given.first); };
    if (std::none_of(replay.given.begin(), replay.given.end(), was_dumped)) return false;
    try {
      one.inherited = attempt(one, replay.run(values, nullptr).front(), as_it_is);
    } catch (const Error& error) {
      // Wrong data may be no valid input for the next layer.
      if (error.code() == ErrorCode::LimitExceeded) throw;
    }
    return one.inherited;
  }

  template <class Explain>
  bool is_swapped(Case& one, const std::vector<Target>& others, const Explain& explain) {
    for (const Target& other : others) {
      const Tensor tensor = truth_.tensor(other.value);
      const bool may_fit = one.dump->is_raw || one.dump->tensor.size() == tensor.size();
      if (other.value == one.target.value || !may_fit || !attempt(one, tensor, explain)) continue;
      if (!one.causes || (!one.causes->empty() && one.got.size() < 8)) continue;
      one.causes->insert(
          one.causes->begin(),
          {"order", format("'{}' holds the values of '{}' instead", one.dump->label, other.name),
           format("read it as '{}': look tensors up by name, since converters reorder them", other.name)});
      return true;
    }
    one.causes.reset();
    one.got = one.dump->readings(one.wanted).front();
    return false;
  }

  /// The cases that are still open and have the right size.
  std::vector<Case*> open_suspects(std::vector<Suspect>& suspects) {
    std::vector<Case*> open;
    for (Case& one : cases_) {
      if (one.causes || !one.has_right_size()) continue;
      open.push_back(&one);
      suspects.push_back({one.target.value, one.got, one.expectation()});
    }
    return open;
  }

  void blame_inputs(const ImageOptions& image) {
    std::vector<Suspect> suspects;
    const std::vector<Case*> open = open_suspects(suspects);
    if (open.empty()) return;
    const std::optional<InputExplanation> found = explain_by_inputs(suspects, truth_, signature_.inputs, image);
    if (!found) return;
    Finding& finding = report_.add(found->mistake.input, found->mistake.cause);
    for (size_t i = 0; i < open.size(); ++i) {
      open[i]->causes = found->rest[i];
      if (!found->rest[i]) continue;
      open[i]->verdict = finding.kind + " of the input";
      affect(finding, open[i]->target.name);
    }
  }

  void blame_rounding() {
    std::vector<Suspect> suspects;
    const std::vector<Case*> open = open_suspects(suspects);
    if (open.empty()) return;
    const std::vector<Explanation> explanations = explain_by_rounding(suspects, truth_);
    for (size_t i = 0; i < open.size(); ++i) open[i]->causes = explanations[i];
  }

  /// A flat array claims no shape, and another layout or tensor has its own.
  static void check_shape(const Case& one, std::vector<Cause>& causes) {
    const Tensor& given = one.dump->tensor;
    const auto moves = [](const Cause& cause) { return cause.kind == "layout" || cause.kind == "order"; };
    if (!one.dump->has_shape || given.rank() < 2 || given.shape() == one.wanted.shape()) return;
    if (std::any_of(causes.begin(), causes.end(), moves)) return;
    causes.push_back({"shape", format("its shape is {}, but the model's is {}", given.shape(), one.wanted.shape()),
                      format("reshape it to {}; the elements are in the right order", one.wanted.shape())});
  }

  void conclude(Case& one, const Truth::Observed& before) {
    std::vector<Cause> causes = one.causes ? *one.causes : std::vector{unexplained(one)};
    if (one.causes) check_shape(one, causes);
    for (const Cause& cause : causes) {
      report_.add(one.target.name, cause);
      one.verdict += (one.verdict.empty() ? "" : ", ") + cause.kind;
    }
    const bool wrong = !one.verdict.empty();
    Comparison row = {one.dump->label, one.target.name, one.wanted.shape(),
                      wrong           ? one.verdict
                      : one.inherited ? "inherited"
                                      : "ok"};
    if (one.has_right_size()) {
      const Gap gap = gap_between(one.got, to_doubles(one.wanted));
      row.error = gap.error();
      row.cosine = gap.cosine;
      row.sqnr_db = gap.sqnr_db();
      if (wrong && !report_.fault) keep_fault(one, before);
    }
    report_.comparisons.push_back(std::move(row));
  }

  /// The step runs from the true values of the dumps before it, which are known to be right.
  void keep_fault(const Case& one, const Truth::Observed& before) {
    Truth::Observed right;
    for (const auto& [value, tensor] : before) {
      if (value != one.place) right[value] = truth_.tensor(value);
    }
    report_.fault =
        isolate(truth_.replay({one.target.value}, right), one.target.value, one.target.name, one.as_tensor());
  }

  const Signature& signature_;
  Truth truth_;
  VerifyReport& report_;
  std::vector<Case> cases_;
  std::vector<Target> outputs_;
  std::vector<Target> known_;  ///< The outputs, and the tensors that were dumped.
  Truth::Observed observed_;
};

}  // namespace

void diagnose(const Network& source, std::span<const Tensor> inputs, const Dumps& dumps, const ImageOptions& image,
              VerifyReport& report) {
  Diagnosis(source, inputs, report).run(dumps, image);
  report.ok = report.ok && report.findings.empty();
}

}  // namespace plumb
