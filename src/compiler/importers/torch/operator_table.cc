#include "compiler/importers/torch/operator_table.h"

#include <algorithm>

namespace plumb::torch {
namespace {

const SourceOperator* find_exactly(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const SourceOperator*> table;
    for (const Family family :
         {activation_operators(), arithmetic_operators(), control_operators(), creation_operators(), image_operators(),
          indexing_operators(), linear_algebra_operators(), lookup_operators(), movement_operators(),
          normalization_operators(), product_operators(), quantization_operators(), recurrent_operators(),
          reduction_operators(), resize_operators(), shape_operators(), signal_operators(), solve_operators(),
          special_operators()}) {
      for (const SourceOperator& entry : family) table.emplace(entry.name, &entry);
    }
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const SourceOperator* find_in(Family family, std::string_view name) {
  const auto found =
      std::find_if(family.begin(), family.end(), [&](const SourceOperator& entry) { return entry.name == name; });
  return found == family.end() ? nullptr : &*found;
}

/// Whether the operator gives complex values without looking into them. Zero is the same in both types.
bool moves_bits(const SourceOperator& entry, const FxNode& node) {
  constexpr std::string_view copiers[] = {"aten._assert_tensor_metadata",
                                          "aten.cat",
                                          "aten.clone",
                                          "aten.concat",
                                          "aten.constant_pad_nd",
                                          "aten.flip",
                                          "aten.gather",
                                          "aten.index",
                                          "aten.index_select",
                                          "aten.new_zeros",
                                          "aten.pad",
                                          "aten.repeat",
                                          "aten.roll",
                                          "aten.select_scatter",
                                          "aten.slice_scatter",
                                          "aten.stack",
                                          "aten.sym_size",
                                          "aten.zeros",
                                          "aten.zeros_like"};
  const Argument* fill = node.input("value");
  if (entry.name == "aten.view.dtype" ||
      (fill != nullptr && (fill->is_named() || fill->real != 0 || fill->imaginary != 0)))
    return false;
  return entry.memory != Memory::Own ||
         std::find(std::begin(copiers), std::end(copiers), entry.name) != std::end(copiers);
}

bool has_real_data(const Scope& scope, const FxNode& node) {
  const auto is_real = [&](const Argument& argument) {
    return argument.kind == Argument::Kind::Tensor && !scope.meta(argument.text).is_complex;
  };
  return std::any_of(node.inputs.begin(), node.inputs.end(), [&](const auto& input) {
    const std::vector<Argument>& items = input.second.items;
    return !input.first.starts_with("ind") &&
           (is_real(input.second) || std::any_of(items.begin(), items.end(), is_real));
  });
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

FoundOperator find_complex_operator(const Scope& scope, const FxNode& node) {
  FoundOperator found = find_operator(node.target);
  if (found.entry == nullptr || find_in(signal_operators(), found.entry->name) != nullptr) return found;
  if (const SourceOperator* own = find_in(complex_operators(), found.entry->name)) {
    found.entry = own;
  } else {
    supported_if(moves_bits(*found.entry, node) && !has_real_data(scope, node),
                 "it is not supported on complex tensors");
  }
  return found;
}

std::string why_unknown(std::string_view target) {
  const auto mentions = [&](std::string_view word) { return target.find(word) != std::string_view::npos; };
  if (mentions("rand") || mentions("bernoulli") || mentions("multinomial")) {
    return "random numbers are not supported; make them an input";
  }
  if (mentions("_loss") || mentions("_backward")) return "training is not supported; export the model for inference";
  if (target.starts_with("quantized_decomposed.")) {
    return "this kind of quantisation is not supported; export the float model, and quantise it with Plumb";
  }
  if (target.starts_with("higher_order.")) return "this kind of control flow is not supported";
  if (!target.starts_with("aten.")) return "it is a custom operator, whose code is not in the archive";
  return "unknown operator; saving program.run_decompositions() may replace it with known ones";
}

}  // namespace plumb::torch
