#include "tools/verify/diagnosis/pairing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/files/folder.h"
#include "compiler/quantize/source_names.h"
#include "tools/verify/diagnosis/layout_causes.h"

namespace plumb {
namespace {

/// Below this, a dump is no damaged copy of a tensor.
constexpr double least_correlation = 0.5;
/// Within 18 dB.
constexpr double close_likeness = 1.8;

class Pairer {
 public:
  Pairer(const std::vector<Dump>& dumps, const Signature& signature, Truth& truth) : dumps_(dumps), truth_(truth) {
    for (size_t i = 0; i < signature.outputs.size(); ++i)
      pairing_.outputs.push_back({signature.outputs[i].name, truth.output(i)});
    for (size_t i = 0; i < signature.outputs.size(); ++i) {
      if (const std::string& second = signature.outputs[i].signature_name; !second.empty())
        exact_.emplace(second, pairing_.outputs[i]);
    }
    for (const std::string& name : truth.names()) all_.push_back({name, truth.find_in_source_layout(name)});
    for (const auto* list : {&pairing_.outputs, &all_}) {
      for (const Target& target : *list) {
        exact_.emplace(target.name, target);
        loose_.emplace(loose_name(target.name), target);
      }
    }
  }

  Pairing pair() {
    for (const Dump& dump : dumps_) pairing_.targets.push_back(by_name(dump));
    const auto nameless = std::ranges::count(pairing_.targets, no_value, &Target::value);
    names_are_kept_ = 2 * nameless < std::ssize(dumps_);
    pair_by_position();
    for (size_t i = 0; i < dumps_.size(); ++i) {
      Target& target = pairing_.targets[i];
      // An equalised tensor resembles the source's, but is not meant to equal it.
      const bool is_equalized = dumps_[i].names.front().ends_with(equalized_suffix);
      if (target.value == no_value && !is_equalized) target = by_content(dumps_[i]);
    }
    return std::move(pairing_);
  }

 private:
  bool is_output(const Target& target) const {
    return std::any_of(pairing_.outputs.begin(), pairing_.outputs.end(),
                       [&](const Target& output) { return output.name == target.name; });
  }

  Target by_name(const Dump& dump) const {
    for (const std::string& name : dump.names) {
      if (const auto found = exact_.find(name); found != exact_.end()) return unless_chance(dump, found->second);
    }
    for (const std::string& name : dump.names) {
      const auto found = loose_.find(loose_name(name));
      if (found != loose_.end() && !found->first.empty()) return unless_chance(dump, found->second);
    }
    return {};
  }

  /// PyTorch numbers its tensors, so the file "1.raw" may bear the name of one by chance.
  Target unless_chance(const Dump& dump, const Target& target) const {
    if (!dump.number || *dump.number > std::ssize(dumps_) || is_output(target)) return target;
    const Tensor wanted = truth_.tensor(target.value);
    return std::ssize(dump.readings(wanted.size(), wanted.dtype()).front()) == wanted.size() ? target : Target();
  }

  /// Only where the nameless dumps cannot outnumber the outputs; otherwise their numbers count layers.
  void pair_by_position() {
    std::vector<size_t> nameless;
    std::set<int64_t> numbers;
    for (size_t i = 0; i < dumps_.size(); ++i) {
      if (pairing_.targets[i].value != no_value) continue;
      nameless.push_back(i);
      if (dumps_[i].number) numbers.insert(*dumps_[i].number);
    }
    const int64_t outputs = std::ssize(pairing_.outputs);
    if (nameless.empty()) return;
    if (numbers.size() == nameless.size()) {
      const int64_t first =
          *numbers.begin() == 1 && *numbers.rbegin() == outputs && std::ssize(numbers) == outputs ? 1 : 0;
      if (*numbers.rbegin() - first >= outputs) return;
      for (const size_t i : nameless) pairing_.targets[i] = pairing_.outputs[dumps_[i].number.value_or(0) - first];
    } else if (nameless.size() == dumps_.size() && std::ssize(dumps_) == outputs) {
      // Unknown names claim no order, so content comes first.
      for (const size_t i : nameless) {
        const Target found = by_content(dumps_[i]);
        pairing_.targets[i] =
            found.value != no_value && likeness(dumps_[i], found, true) >= 1 ? found : pairing_.outputs[i];
      }
    }
  }

  /// 2 if it is the tensor, from 1 up if it is near or a cause explains it, and otherwise their correlation.
  double likeness(const Dump& dump, const Target& target, bool explain) const {
    const Tensor tensor = truth_.tensor(target.value);
    if (!dump.is_raw && dump.tensor.size() != tensor.size()) return 0;
    const auto bytes = static_cast<int64_t>(dump.tensor.byte_size());
    if (tensor.size() == 0 || bytes % tensor.size() != 0 || bytes / tensor.size() > 8) return 0;
    const Expectation wanted = Expectation::of(tensor, dump.slack);
    double best = 0;
    for (const Values& got : dump.readings(tensor.size(), tensor.dtype())) {
      if (got.size() != wanted.values.size()) continue;
      const Fit fit = explain ? fit_any_layout(got, wanted) : Fit::plain(got, wanted);
      if (fit.rest == Rest::Nothing && fit.causes.empty()) return 2;
      if (fit.rest != Rest::Unexplained)
        best = std::max(best, 1 + 0.9 / (1 + std::max(fit.misfit, 1e-4) * std::pow(2, fit.complexity)));
      best = std::max(best, std::min(fit_line(wanted.values, got).correlation, 1 - 1e-12));
    }
    return best;
  }

  Target by_content(const Dump& dump) const {
    Target best;
    double most = least_correlation;
    // A tensor and its Reshape have the same values, and may both have been dumped.
    std::set<std::string> taken;
    for (const Target& target : pairing_.targets) taken.insert(target.name);
    const auto fit = [&](const Target& target) {
      return (truth_.tensor(target.value).shape() == dump.tensor.shape() ? 2 : 0) +
             (taken.contains(target.name) ? 0 : 1);
    };
    for (const bool explain : {false, true}) {
      for (const auto* list : {&pairing_.outputs, &all_}) {
        for (const Target& target : *list) {
          const double score = likeness(dump, target, explain);
          // Beside tensors with the model's names, one without is the converter's own, or was folded on import.
          if (names_are_kept_ && score < close_likeness && (taken.contains(target.name) || !is_output(target)))
            continue;
          const bool is_likelier = score > most || (score == most && best.value != no_value && fit(target) > fit(best));
          if (is_likelier) best = target;
          most = std::max(most, score);
        }
      }
      // A tensor and its Relu differ by a clipping, so a close copy comes before an explanation.
      if (most > close_likeness) break;
    }
    return best;
  }

  const std::vector<Dump>& dumps_;
  const Truth& truth_;
  Pairing pairing_;
  bool names_are_kept_ = false;
  std::vector<Target> all_;
  std::map<std::string, Target> exact_;
  std::map<std::string, Target> loose_;
};

}  // namespace

Pairing pair_dumps(const std::vector<Dump>& dumps, const Signature& signature, Truth& truth) {
  return Pairer(dumps, signature, truth).pair();
}

}  // namespace plumb
