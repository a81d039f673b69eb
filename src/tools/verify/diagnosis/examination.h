#pragma once

#include <array>
#include <map>

#include "tools/verify/diagnosis/case.h"

namespace plumb {

/// Judges cases in the order of the graph, each on the data of those before it.
class Examination {
 public:
  /// `device` is the noise that the data is said to have, or `Nothing` if that is not known. A device keeps the
  /// ranges of the inputs that it should have had, so with other inputs the noise of the `proper` ones counts too.
  Examination(const Truth& truth, const std::vector<Case>& cases, Rest device, Examination* proper = nullptr);

  const std::vector<Judgement>& judgements() const { return judgements_; }
  /// Of a case's tensor or an alternative, with that of all the layers before it.
  const Noises& total_noise(ValueId value);

 private:
  /// The forms in which a wrong tensor may have gone on to the next layer: as it was read, as it was restored, and as
  /// it is stored.
  using Passed = std::array<Truth::Observed, 3>;

  Judgement judge(const Case& one);
  void judge_by_inputs(const Case& one, Judgement& best);
  void judge_by_dumps(const Case& one, const Replay& replay, Judgement& best) const;
  void try_misreadings(const Case& one, const Replay& replay, Judgement& best) const;
  void try_alternatives(const Case& one, const Truth::Observed& observed, Judgement& best);
  void try_inner_tensors(const Case& one, Judgement& best);
  Expectation expectation(const Case& one, ValueId value);
  void pass_on(const Case& one, const Judgement& judgement);

  const Truth& truth_;
  const std::vector<Case>& cases_;
  Rest device_;
  Examination* proper_;
  std::vector<Judgement> judgements_;
  std::map<ValueId, Noises> total_noises_;
  Passed passed_;
  bool forms_differ_ = false;
};

}  // namespace plumb
