#pragma once

#include "runtime/graph/size_formula.h"

namespace plumb {

/// How Python writes an operation.
struct Spelling {
  SizeOperation operation;
  std::string_view word;
  /// A higher one binds more tightly. A function has 0.
  int precedence = 0;
};
std::span<const Spelling> spellings();

/// Adds the condition with its text, unless the signature has it already or it is true of any input.
void add_condition(Signature& signature, SizeFormula formula);

}  // namespace plumb
