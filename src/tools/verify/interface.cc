#include "tools/verify/interface.h"

#include <algorithm>
#include <map>

#include "runtime/core/describe.h"
#include "runtime/core/format.h"

namespace plumb {
namespace {

bool narrows(const TensorInfo& model, const TensorInfo& source) {
  if (model.dtype != source.dtype || !model.shape) return false;
  const auto same_or_fixed = [](const Dimension& now, const Dimension& before) {
    return now == before || (before.size < 0 && now.size >= 0);
  };
  return !source.shape || std::equal(model.shape->begin(), model.shape->end(), source.shape->begin(),
                                     source.shape->end(), same_or_fixed);
}

void compare_tensors(const std::string& role, const TensorInfo& model, const TensorInfo& source,
                     std::vector<InterfaceChange>& changes) {
  const std::string subject = format("{} '{}'", role, source.name);
  if (model.name != source.name) changes.push_back({source.name, format("{} is renamed to '{}'", subject, model.name)});
  if (model.dtype != source.dtype || model.shape != source.shape) {
    changes.push_back({source.name,
                       format("{} is {}, but {} in the source", subject, describe_type(model), describe_type(source)),
                       narrows(model, source), true});
  }
  if (model.quantization != source.quantization) {
    const char* how = !source.quantization  ? "is quantised, unlike"
                      : !model.quantization ? "is not quantised, unlike"
                                            : "has another scale or zero point than";
    changes.push_back({source.name, format("{} {} in the source", subject, how), false, true});
  }
}

void compare_lists(const std::string& role, const std::vector<TensorInfo>& model, const std::vector<TensorInfo>& source,
                   std::vector<InterfaceChange>& changes) {
  const std::vector<std::optional<size_t>> matches = match_tensors(model, source);
  std::vector<bool> matched(model.size());
  for (size_t i = 0; i < source.size(); ++i) {
    const std::string& name = source[i].name;
    const std::optional<size_t> position = matches[i];
    if (!position) {
      changes.push_back({name, format("{} '{}' {} is missing", role, name, describe_type(source[i]))});
      continue;
    }
    matched[*position] = true;
    if (*position != i)
      changes.push_back({name, format("{} '{}' is at position {}, but at {} in the source", role, name, *position, i)});
    compare_tensors(role, model[*position], source[i], changes);
  }
  for (size_t i = 0; i < model.size(); ++i) {
    if (!matched[i])
      changes.push_back(
          {model[i].name, format("{} '{}' {} is not in the source", role, model[i].name, describe_type(model[i]))});
  }
}

}  // namespace

std::vector<std::optional<size_t>> match_tensors(const std::vector<TensorInfo>& model,
                                                 const std::vector<TensorInfo>& source) {
  // A model may list one output twice.
  std::multimap<std::string_view, size_t> unmatched;
  for (size_t i = 0; i < model.size(); ++i) unmatched.emplace(model[i].name, i);
  std::vector<std::optional<size_t>> matches(source.size());
  for (size_t i = 0; i < source.size(); ++i) {
    const auto found = unmatched.lower_bound(source[i].name);
    if (found != unmatched.end() && found->first == source[i].name) matches[i] = unmatched.extract(found).mapped();
  }
  for (const auto& [name, position] : unmatched) {
    if (position < matches.size() && !matches[position]) matches[position] = position;
  }
  return matches;
}

std::vector<InterfaceChange> compare_interfaces(const Signature& model, const Signature& source) {
  std::vector<InterfaceChange> changes;
  compare_lists("input", model.inputs, source.inputs, changes);
  compare_lists("overridable value", model.overridable, source.overridable, changes);
  compare_lists("output", model.outputs, source.outputs, changes);
  return changes;
}

}  // namespace plumb
