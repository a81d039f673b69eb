#include "importers/torch/operator_table.h"

namespace plumb::torch {
namespace {

const SourceOperator* find_exactly(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const SourceOperator*> table;
    for (const Family family :
         {activation_operators(), arithmetic_operators(), control_operators(), creation_operators(), image_operators(),
          indexing_operators(), movement_operators(), normalization_operators(), product_operators(),
          recurrent_operators(), reduction_operators(), shape_operators()}) {
      for (const SourceOperator& entry : family) table.emplace(entry.name, &entry);
    }
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace

FoundOperator find_operator(std::string_view target) {
  constexpr std::string_view copy = "_copy";
  if (const SourceOperator* entry = find_exactly(target)) return {entry};
  const std::string_view name = target.substr(0, target.rfind('.'));
  if (const SourceOperator* entry = find_exactly(name)) return {entry};
  if (name.ends_with("__") && name.starts_with("aten.__i")) {
    return {find_exactly(format("aten.__{}", name.substr(std::size("aten.__i") - 1))), true};
  }
  if (name.ends_with('_')) return {find_exactly(name.substr(0, name.size() - 1)), true};
  if (name.ends_with(copy)) return {find_exactly(name.substr(0, name.size() - copy.size())), false, true};
  return {};
}

std::string why_unknown(std::string_view target) {
  const auto mentions = [&](std::string_view word) { return target.find(word) != std::string_view::npos; };
  if (mentions("rand") || mentions("bernoulli") || mentions("multinomial")) {
    return "random numbers are not supported; make them an input";
  }
  if (mentions("_loss") || mentions("_backward")) return "training is not supported; export the model for inference";
  if (!target.starts_with("aten.")) return "it is a custom operator, whose code is not in the archive";
  return "unknown operator; saving program.run_decompositions() may replace it with known ones";
}

}  // namespace plumb::torch
