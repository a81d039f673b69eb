#include "tools/verify/diagnosis/examination.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "tools/verify/diagnosis/alternatives.h"
#include "tools/verify/diagnosis/layout_causes.h"
#include "tools/verify/diagnosis/misreadings.h"
#include "tools/verify/diagnosis/noise.h"

namespace plumb {
namespace {

/// Each is a run of the nodes between two dumps.
constexpr size_t most_misreadings = 120;

/// Tries `account` on each reading of the dump, with a `cause` before its own if one is given. Returns whether one was
/// better.
template <class Account>
bool try_readings(const Case& one, Expectation wanted, Judgement& best, const Account& account,
                  const std::optional<Cause>& cause = {}) {
  bool is_taken = false;
  for (Values& got : one.dump->readings(std::ssize(wanted.values), wanted.dtype)) {
    Fit fit = account(got, wanted);
    // A handful of values is some other tensor, changed in some way, by chance.
    if (cause && cause->kind == "order" && !fit.causes.empty() && (wanted.values.size() < 8 || fit.is_blunt)) continue;
    if (cause) fit.after(*cause);
    if (!is_better(fit, best.fit)) continue;
    best.fit = std::move(fit);
    best.got = std::move(got);
    is_taken = true;
  }
  if (is_taken) best.wanted = std::move(wanted);
  return is_taken;
}

bool is_right(const Judgement& judgement) {
  return judgement.fit.rest == Rest::Nothing && judgement.fit.causes.empty();
}

Noises noise_of(const Replay& replay, ValueId value) {
  const std::vector<Noises> noises = unless_refused([&] { return simulate_noise(Piece(replay, {value})); });
  return noises.empty() ? Noises() : noises.front();
}

Noise larger(const Noise& a, const Noise& b) {
  return {std::max(a.rms, b.rms), std::max(a.worst, b.worst), std::max(a.simulated_rms, b.simulated_rms),
          std::min(a.moved_share, b.moved_share)};
}

}  // namespace

Examination::Examination(const Truth& truth, const std::vector<Case>& cases, Rest device, Examination* proper)
    : truth_(truth), cases_(cases), device_(device), proper_(proper) {
  for (const Case& one : cases) pass_on(one, judgements_.emplace_back(judge(one)));
}

const Noises& Examination::total_noise(ValueId value) {
  if (total_noises_.empty()) {
    for (const Case& one : cases_) {
      total_noises_[one.target.value];
      for (const Alternative& alternative : one.alternatives) total_noises_[alternative.value];
    }
    ValueIds values;
    for (const auto& entry : total_noises_) values.push_back(entry.first);
    const std::vector<Noises> noises =
        unless_refused([&] { return simulate_noise(Piece(truth_.replay(values, {}), values)); });
    for (size_t i = 0; i < noises.size(); ++i) {
      Noises& own = total_noises_[values[i]] = noises[i];
      if (proper_ != nullptr) own.int8 = larger(own.int8, proper_->total_noise(values[i]).int8);
    }
  }
  return total_noises_[value];
}

Expectation Examination::expectation(const Case& one, ValueId value) {
  return Expectation::of(truth_.tensor(value), one.dump->slack, total_noise(value));
}

Judgement Examination::judge(const Case& one) {
  // A tensor that was dumped twice is not judged by itself.
  for (Truth::Observed& observed : passed_) observed.erase(one.place);
  const Replay replay = truth_.replay({one.target.value}, passed_[0]);
  const auto is_dumped = [&](const auto& given) { return passed_[0].contains(given.first); };
  Judgement best = {.wanted = Expectation::of(truth_.tensor(one.target.value), one.dump->slack),
                    .nodes = replay.nodes,
                    .reads_inputs = !std::ranges::all_of(replay.given, is_dumped),
                    .reads_dumps = std::ranges::any_of(replay.given, is_dumped)};
  best.got = one.dump->readings(std::ssize(best.wanted.values), best.wanted.dtype).front();
  try_readings(one, best.wanted, best, Fit::plain);
  if (is_right(best)) return best;

  // What does not hold is measured against the nearest expectation.
  best.fit = {};
  if (best.reads_dumps) {
    judge_by_dumps(one, replay, best);
  } else {
    judge_by_inputs(one, best);
  }
  for (size_t form = 1; best.reads_dumps && forms_differ_ && form < passed_.size(); ++form) {
    if (best.fit.is_noise() && best.fit.causes.empty()) break;
    judge_by_dumps(one, truth_.replay({one.target.value}, passed_[form]), best);
  }
  if (!best.fit.read.empty()) best.own_sqnr_db = gap_between(best.fit.read, best.wanted.values).sqnr_db();
  if (is_right(best)) return best;
  try_misreadings(one, replay, best);
  try_alternatives(one, passed_[0], best);
  if (!best.fit.is_noise() || (!best.fit.causes.empty() && best.fit.causes.front().kind != "operator"))
    try_inner_tensors(one, best);
  return best;
}

void Examination::judge_by_inputs(const Case& one, Judgement& best) {
  best.wanted = expectation(one, one.target.value);
  try_readings(one, best.wanted, best, [&](const Values& got, const Expectation& wanted) {
    Fit fit = fit_any_layout(got, wanted);
    if (fit.rest != Rest::Nothing) keep_better(fit, fit_earlier_layout(got, wanted, truth_, one.target.value));
    return fit;
  });
}

void Examination::judge_by_dumps(const Case& one, const Replay& replay, Judgement& best) const {
  const ValueId value = one.target.value;
  const std::vector<Tensor> results = unless_refused([&] { return replay.run({value}, nullptr); });
  Expectation wanted = Expectation::of(results.empty() ? truth_.tensor(value) : results.front(), one.dump->slack);
  Judgement exact;
  try_readings(one, wanted, exact, Fit::plain);
  if (!is_right(exact)) wanted.noises = noise_of(replay, value);
  try_readings(one, wanted, best, [&](const Values& got, const Expectation& expected) {
    Fit fit = fit_any_layout(got, expected);
    if (!fit.is_noise()) keep_better(fit, fit_earlier_layout(got, expected, truth_, value));
    return fit;
  });
}

void Examination::try_misreadings(const Case& one, const Replay& replay, Judgement& best) const {
  constexpr size_t most_nodes_of_a_layer = 6;
  const Fit& fit = best.fit;
  if (best.wanted.values.size() < 8) return;
  if (fit.is_noise() && std::ranges::none_of(fit.causes, [](const Cause& cause) {
        return cause.name == "factor" || cause.name == "clipping";
      })) {
    // Nothing can be recovered from the least error that the device could have.
    const bool is_int8 = device_ == Rest::Int8Noise || common_step(best.got);
    const bool is_least =
        fit.rest < Rest::Int8Noise || (is_int8 && fit.gap.rms < 2 * best.wanted.noises.least_int8_rms);
    if (is_least || replay.nodes.size() > most_nodes_of_a_layer) return;
  }
  std::vector<Misreading> misreadings;
  for (const NodeId node : replay.nodes) {
    for (Misreading& misreading : misreadings_of(truth_, node)) misreadings.push_back(std::move(misreading));
    if (misreadings.size() > most_misreadings) return;
  }
  const Noises noises = best.wanted.noises;
  for (const Misreading& misreading : misreadings) {
    const std::vector<Tensor> results =
        unless_refused([&] { return Piece(replay, {one.target.value}, misreading.substitute).run(); });
    if (results.empty()) continue;
    const auto account = [&](const Values& got, const Expectation& wanted) {
      Fit fit = got.size() == wanted.values.size() || one.dump->is_raw ? fit_any_layout(got, wanted) : Fit();
      // Among so many misreadings, one would fit by chance if its result could be bent as well.
      const bool is_bent = std::ranges::find(fit.causes, "factor", &Cause::name) != fit.causes.end() ||
                           (fit.holds() && gap_between(fit.read, wanted.values).sqnr_db() < (fit.is_noise() ? 6 : 20));
      return is_bent ? Fit() : fit;
    };
    if (try_readings(one, Expectation::of(results.front(), one.dump->slack, noises), best, account, misreading.cause))
      best.misread = misreading.substitute.node;
  }
}

void Examination::try_alternatives(const Case& one, const Truth::Observed& observed, Judgement& best) {
  for (const Alternative& other : one.alternatives) {
    if (is_right(best)) return;
    if (other.cause || !best.reads_dumps) {
      // The last activation of a layer that is judged alone is among its misreadings.
      const bool is_known = other.cause && other.cause->kind == "activation" && !best.fit.causes.empty() &&
                            best.fit.causes.front().name == "dropped_activation";
      if (is_known) best.fit.causes.front() = *other.cause;
      if (!is_known) try_readings(one, expectation(one, other.value), best, fit_any_layout, other.cause);
    } else if (!best.fit.is_noise() || !best.fit.causes.empty()) {
      const Replay replay = truth_.replay({other.value}, observed);
      const std::vector<Tensor> results = unless_refused([&] { return replay.run({other.value}, nullptr); });
      if (!results.empty())
        try_readings(one, Expectation::of(results.front(), one.dump->slack, noise_of(replay, other.value)), best,
                     fit_any_layout);
    }
  }
}

void Examination::try_inner_tensors(const Case& one, Judgement& best) {
  // An inner tensor resembles its neighbours too often to allow it a swap and another cause at once.
  const auto as_it_is = [](const Values& got, const Expectation& wanted) {
    Fit fit = Fit::plain(got, wanted);
    return fit.is_noise() ? fit : Fit();
  };
  for (const Case& other : cases_) {
    const ValueId value = other.target.value;
    if (value == one.target.value || (one.is_output && other.is_output)) continue;
    if (one.dump->is_raw || one.dump->tensor.size() == truth_.tensor(value).size())
      try_readings(one, expectation(one, value), best, as_it_is, swapped_with(*one.dump, other.target));
  }
}

void Examination::pass_on(const Case& one, const Judgement& judgement) {
  if (truth_.graph().constant(one.place) != nullptr) return;
  const Fit& fit = judgement.fit;
  const Tensor own = truth_.tensor(one.target.value);
  const bool is_other = !fit.causes.empty() && fit.causes.front().kind == "order";
  // A misreading may change the size, and the next layer then has that.
  const Shape shape = is_other ? own.shape() : judgement.wanted.shape;
  const Values none;
  const Values* forms[] = {is_other ? &none : &fit.read, is_other || !fit.holds() ? &none : &fit.restored,
                           &judgement.got};
  Tensor tensor;
  for (size_t form = 0; form < passed_.size(); ++form) {
    const bool is_same = form > 0 && *forms[form] == *forms[form - 1];
    forms_differ_ = forms_differ_ || (form > 0 && !is_same);
    if (std::ssize(*forms[form]) != element_count(shape)) continue;
    if (!is_same) tensor = convert(Tensor::from(shape, *forms[form]), own.dtype());
    passed_[form][one.place] =
        one.place == one.target.value ? tensor : truth_.from_source_layout(tensor, one.target.name);
  }
}

}  // namespace plumb
