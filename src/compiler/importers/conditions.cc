#include "compiler/importers/conditions.h"

#include <algorithm>
#include <charconv>

#include "runtime/core/check.h"

namespace plumb {
namespace {

using enum SizeOperation;

constexpr int atom = 10;

constexpr Spelling all_spellings[] = {
    {Choose, "if", 1},      {Or, "or", 2},      {And, "and", 3},    {Not, "not", 4},      {Equal, "==", 5},
    {NotEqual, "!=", 5},    {Less, "<", 5},     {Greater, ">", 5},  {LessEqual, "<=", 5}, {GreaterEqual, ">=", 5},
    {Add, "+", 6},          {Subtract, "-", 6}, {Multiply, "*", 7}, {Divide, "/", 7},     {Modulo, "%", 7},
    {FloorDivide, "//", 7}, {Negate, "-", 8},   {Power, "**", 9},   {Abs, "abs"},         {Floor, "floor"},
    {Ceil, "ceil"},         {Trunc, "trunc"},   {Round, "round"},   {Log2, "log2"},       {Min, "min"},
    {Max, "max"},
};

struct Phrase {
  std::string text;
  int precedence = atom;

  std::string beside(int least) const { return precedence >= least ? text : "(" + text + ")"; }
};

Phrase leaf_phrase(const SizeTerm& term, std::span<const TensorInfo> inputs) {
  if (term.operation == Extent) return {format("{}.shape[{}]", inputs[term.input].name, term.axis)};
  if (term.operation == Value) return {inputs[term.input].name};
  char digits[32];
  const char* end =
      std::to_chars(std::begin(digits), std::end(digits), term.number, std::chars_format::general, 15).ptr;
  return {std::string(std::cbegin(digits), end), term.number < 0 ? 8 : atom};
}

Phrase phrase_of(SizeOperation operation, std::span<const Phrase> parts) {
  const Spelling& spelling = *std::ranges::find(all_spellings, operation, &Spelling::operation);
  const int own = spelling.precedence;
  if (own == 0) return {format("{}({}{})", spelling.word, parts[0].text, parts.size() > 1 ? ", " + parts[1].text : "")};
  if (parts.size() == 1) return {(operation == Not ? "not " : "-") + parts[0].beside(own), own};
  // Powers group to the right, and comparisons would chain.
  const bool groups_left = operation != Power && operation != Choose && (operation < Equal || operation >= And);
  std::string text =
      format("{} {} {}", parts[0].beside(groups_left ? own : own + 1), spelling.word, parts[1].beside(own + 1));
  if (operation == Choose) text += " else " + parts[2].text;
  return {text, own};
}

std::string text_of(const SizeFormula& formula, std::span<const TensorInfo> inputs) {
  std::vector<Phrase> stack;
  for (const SizeTerm& term : formula.terms) {
    const size_t operands = operand_count(term.operation);
    Phrase phrase =
        operands == 0 ? leaf_phrase(term, inputs) : phrase_of(term.operation, std::span(stack).last(operands));
    stack.resize(stack.size() - operands);
    stack.push_back(std::move(phrase));
  }
  return stack[0].text;
}

}  // namespace

std::span<const Spelling> spellings() { return all_spellings; }

void add_condition(Signature& signature, SizeFormula formula) {
  formula.check(signature.inputs);
  if (std::ranges::none_of(formula.terms, &SizeTerm::reads_input) && formula.evaluate() != 0) return;
  Condition condition{text_of(formula, signature.inputs), std::make_shared<SizeFormula>(std::move(formula))};
  if (std::ranges::count(signature.conditions, condition) == 0) signature.conditions.push_back(std::move(condition));
}

}  // namespace plumb
