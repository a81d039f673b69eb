#include "compiler/importers/torch/guards.h"

#include <algorithm>
#include <cmath>

#include "compiler/files/text.h"
#include "compiler/importers/conditions.h"
#include "compiler/importers/torch/formula_parser.h"
#include "runtime/core/check.h"

namespace plumb::torch {
namespace {

using enum SizeOperation;

/// A free extent of an input, or an input that is an integer, with the export's formula for it.
struct FreeSize {
  SizeTerm term;
  std::string formula;
};

class ConditionReader {
 public:
  ConditionReader(const Program& program, Signature& signature, std::vector<UnsupportedNode>& unsupported)
      : program_(program), signature_(signature), unsupported_(unsupported) {
    for (size_t i = 0; i < program.graph.inputs.size(); ++i) {
      const std::string& role = program.input_roles[i].kind;
      if (role == "user_input" || role == "constant_input") arguments_.push_back(&program.graph.inputs[i]);
    }
    for (uint32_t i = 0; i < signature.inputs.size(); ++i) positions_.emplace(signature.inputs[i].name, i);
    for (const FxNode& node : program.graph.nodes) {
      if (node.outputs.size() == 1) producers_.emplace(node.outputs[0].text, &node);
    }
    names_.symbol = [this](const std::string& name) { return symbol(name); };
    names_.argument = [this](const auto& path, auto axis) { return size_of(argument_at(path), axis); };
  }

  /// The first size that is a bare symbol defines it, and every other size must equal its formula.
  void read_symbols() {
    std::vector<FreeSize> sizes = free_sizes();
    std::stable_partition(sizes.begin(), sizes.end(),
                          [](const FreeSize& size) { return !symbol_of(size.formula).empty(); });
    for (const FreeSize& size : sizes) {
      try_to_read("size", size.formula, [&] {
        const std::string name = symbol_of(size.formula);
        if (!name.empty() && symbols_.emplace(name, Terms{size.term}).second) return;
        if (!solve_for_symbol(size)) add(applied(Equal, {{size.term}, parse_formula(size.formula, names_)}));
      });
    }
  }

  void read_ranges() {
    for (const SymbolRange& range : program_.ranges) {
      // The ranges of formulas follow from those of their symbols, and the graph asserts the others.
      const auto found = symbols_.find(range.formula);
      if (found == symbols_.end()) continue;
      // PyTorch records a minimum of 2 wherever it has not traced sizes 0 and 1, and lets them through.
      if (range.least > 2) add(applied(GreaterEqual, {found->second, number(range.least)}));
      if (std::isfinite(range.most)) add(applied(LessEqual, {found->second, number(range.most)}));
    }
  }

  void read_guards() {
    for (const std::string& guard : program_.guards) {
      // These choose between a view and a copy, which hold the same values.
      if (guard.find(".stride()") != std::string::npos || guard.find(".storage_offset()") != std::string::npos)
        continue;
      try_to_read("guard", guard, [&] { add(parse_formula(guard, names_)); });
    }
  }

  std::set<const FxNode*> read_assertions() {
    std::set<const FxNode*> read;
    for (const FxNode& node : program_.graph.nodes) {
      if (!node.target.starts_with("aten._assert_scalar") || node.inputs.empty()) continue;
      try {
        add(computed(node.inputs[0].second, 0));
        read.insert(&node);
      } catch (const Error& error) {
        // The graph checks what depends on the data.
        if (error.code() != ErrorCode::Unsupported) throw;
      }
    }
    return read;
  }

 private:
  void add(Terms terms) {
    constexpr size_t most_conditions = 4096;
    if (signature_.conditions.size() == most_conditions)
      fail(ErrorCode::LimitExceeded, "the inputs' conditions are past the limit of {}", most_conditions);
    add_condition(signature_, {std::move(terms)});
  }

  void try_to_read(const char* kind, const std::string& text, const std::function<void()>& read) {
    try {
      read();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      unsupported_.push_back(
          {kind, text.substr(0, 200), format("Plumb cannot check it: {}; export with fixed sizes", error.what())});
    }
  }

  std::vector<FreeSize> free_sizes() const {
    std::vector<FreeSize> sizes;
    for (uint32_t input = 0; input < signature_.inputs.size(); ++input) {
      const TensorMeta& meta = program_.graph.values.at(signature_.inputs[input].name);
      if (!meta.formula.empty()) sizes.push_back({{Value, static_cast<double>(meta.example), input}, meta.formula});
      for (uint32_t axis = 0; axis < meta.sizes.size(); ++axis) {
        if (meta.sizes[axis].number >= 0) continue;
        sizes.push_back(
            {{Extent, static_cast<double>(meta.example_sizes[axis]), input, axis}, meta.sizes[axis].formula});
      }
    }
    return sizes;
  }

  Terms symbol(const std::string& name) const {
    const auto found = symbols_.find(name);
    if (found == symbols_.end()) fail(ErrorCode::Unsupported, "no input has the size '{}'", name);
    return found->second;
  }

  /// A size such as `2 * s + 1` defines a symbol that no input has by itself. Returns whether this is one.
  bool solve_for_symbol(const FreeSize& size) {
    std::set<std::string> unknown;
    bool reads_others = false;
    const auto at = [&](double value) {
      const auto trial = [&](const std::string& name) {
        if (!symbols_.contains(name)) unknown.insert(name);
        reads_others = reads_others || symbols_.contains(name);
        return number(value);
      };
      const SizeFormula formula{parse_formula(size.formula, {trial, names_.argument})};
      formula.check(signature_.inputs);
      return formula.evaluate();
    };
    const double offset = at(0);
    const double step = at(1) - offset;
    if (unknown.size() != 1 || reads_others || step == 0 || at(1000) != offset + 1000 * step) return false;
    Terms solution{size.term};
    if (offset != 0) solution = applied(offset > 0 ? Subtract : Add, {solution, number(std::abs(offset))});
    if (step != 1) {
      add(applied(Equal, {applied(Modulo, {solution, number(step)}), number(0)}));
      solution = applied(FloorDivide, {solution, number(step)});
    }
    symbols_.emplace(*unknown.begin(), solution);
    return true;
  }

  /// Guards name an argument of `forward` by its path, or by its position after a strict export.
  const Argument& argument_at(const std::vector<std::string>& path) const {
    const std::vector<std::string>& known = program_.argument_paths;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (path == std::vector<std::string>{"flat_args", std::to_string(i)}) return *arguments_[i];
    }
    // The file names the entries of **kwargs without their dictionary.
    for (size_t first = 0; first < std::min<size_t>(path.size(), 2) && known.size() == arguments_.size(); ++first) {
      const std::string name = join({path.begin() + static_cast<ptrdiff_t>(first), path.end()}, "_");
      if (std::ranges::count(known, name) == 1) return *arguments_[std::ranges::find(known, name) - known.begin()];
    }
    fail(ErrorCode::Unsupported, "'{}' is no input", join(path, "."));
  }

  /// An extent of an input, or without `axis` the number that it is.
  Terms size_of(const Argument& argument, std::optional<int64_t> axis) const {
    using Kind = Argument::Kind;
    if (!axis && (argument.kind == Kind::Int || argument.kind == Kind::Float || argument.kind == Kind::Bool))
      return number(argument.real);
    const auto position = positions_.find(argument.text);
    if (argument.is_named() && position != positions_.end()) {
      const TensorMeta& meta = program_.graph.values.at(argument.text);
      if (!axis && !meta.formula.empty()) return {{Value, static_cast<double>(meta.example), position->second}};
      if (axis && *axis >= 0 && *axis < meta.rank()) {
        const auto example = static_cast<double>(meta.example_sizes[*axis]);
        if (meta.sizes[*axis].number >= 0) return number(example);
        return {{Extent, example, position->second, static_cast<uint32_t>(*axis)}};
      }
    }
    fail(ErrorCode::Unsupported, "it reads something other than the size of an input");
  }

  /// A number that the graph computes from the sizes of inputs.
  Terms computed(const Argument& argument, int depth) const {
    const auto found = producers_.find(argument.text);
    if (argument.kind != Argument::Kind::Symbol || found == producers_.end()) return size_of(argument, std::nullopt);
    const FxNode& node = *found->second;
    const auto operand = [&](size_t i) { return computed(node.inputs[i].second, depth + 1); };
    if (node.target == "aten.sym_size.int" && node.inputs.size() == 2)
      return size_of(node.inputs[0].second, node.inputs[1].second.integer);
    const std::optional<SizeOperation> operation = operation_named(node.target);
    if (!operation || operand_count(*operation) != std::ssize(node.inputs) || depth == SizeFormula::most_depth - 1)
      fail(ErrorCode::Unsupported, "it is no formula of sizes");
    return node.inputs.size() == 1 ? applied(*operation, {operand(0)}) : applied(*operation, {operand(0), operand(1)});
  }

  const Program& program_;
  Signature& signature_;
  std::vector<UnsupportedNode>& unsupported_;
  /// All that `forward` takes, flattened. Python numbers and None are among them.
  std::vector<const Argument*> arguments_;
  std::map<std::string, uint32_t> positions_;
  std::map<std::string, const FxNode*> producers_;
  std::map<std::string, Terms> symbols_;
  FormulaNames names_;
};

}  // namespace

std::set<const FxNode*> add_conditions(const Program& program, Signature& signature,
                                       std::vector<UnsupportedNode>& unsupported) {
  ConditionReader reader(program, signature, unsupported);
  reader.read_symbols();
  reader.read_ranges();
  reader.read_guards();
  return reader.read_assertions();
}

}  // namespace plumb::torch
