#include "compiler/importers/torch/formula_parser.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "compiler/files/numbers.h"
#include "compiler/importers/conditions.h"
#include "runtime/core/check.h"

namespace plumb::torch {
namespace {

using enum SizeOperation;

struct Function {
  SizeOperation operation;
  std::array<std::string_view, 5> names;
};

constexpr Function functions[] = {
    {Not, {"Not", "sym_not"}},
    {Negate, {"neg"}},
    {Abs, {"Abs", "abs"}},
    {Floor, {"floor", "FloorToInt"}},
    {Ceil, {"ceil", "ceiling", "CeilToInt"}},
    {Trunc, {"trunc", "int", "sym_int", "TruncToInt", "TruncToFloat"}},
    {Round, {"round", "RoundToInt"}},
    {Log2, {"log2", "OpaqueUnaryFn_log2"}},
    {Add, {"Add", "add"}},
    {Subtract, {"sub"}},
    {Multiply, {"Mul", "mul"}},
    {Divide, {"Rational", "IntTrueDiv", "FloatTrueDiv", "truediv"}},
    {FloorDivide, {"FloorDiv", "CleanDiv", "floordiv"}},
    {Modulo, {"Mod", "PythonMod", "mod"}},
    {Power, {"Pow", "PowByNatural", "FloatPow", "pow"}},
    {Min, {"Min", "min", "sym_min"}},
    {Max, {"Max", "max", "sym_max"}},
    {Equal, {"Eq", "eq"}},
    {NotEqual, {"Ne", "ne"}},
    {Less, {"lt"}},
    {LessEqual, {"le"}},
    {Greater, {"gt"}},
    {GreaterEqual, {"ge"}},
    {And, {"And"}},
    {Or, {"Or"}},
};

std::string_view without_module(std::string_view name) { return name.substr(name.rfind('.') + 1); }
bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

class Parser {
 public:
  Parser(std::string_view text, const FormulaNames& names) : rest_(text), names_(names) {}

  Terms whole() {
    Terms terms = expression();
    if (!peek().empty()) refuse(peek());
    return terms;
  }

 private:
  [[noreturn]] static void refuse(std::string_view token) {
    if (token.empty()) fail(ErrorCode::Unsupported, "it ends too early");
    fail(ErrorCode::Unsupported, "'{}' is not supported in it", token.substr(0, 80));
  }

  /// A name, a number, a quoted text or an operator. Empty at the end.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (rest_.empty()) return {};
    const char first = rest_[0];
    if (first == '\'' || first == '"') return rest_.substr(0, rest_.find(first, 1) + 1);
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (rest_.starts_with(pair)) return pair;
    }
    const auto continues = [&](size_t i) {
      const bool is_exponent_sign = (rest_[i] == '-' || rest_[i] == '+') && rest_[i - 1] == 'e';
      return is_in_name(rest_[i]) || (is_digit(first) && (rest_[i] == '.' || is_exponent_sign));
    };
    size_t size = 1;
    while (is_in_name(first) && size < rest_.size() && continues(size)) ++size;
    return rest_.substr(0, size);
  }

  std::string_view take() {
    const std::string_view token = peek();
    if (token.empty()) refuse(token);
    rest_.remove_prefix(token.size());
    return token;
  }

  bool accept(std::string_view token) { return peek() == token && !take().empty(); }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(peek());
  }

  std::string take_unquoted() {
    const std::string_view token = take();
    return std::string(token[0] == '\'' || token[0] == '"' ? token.substr(1, token.size() - 2) : token);
  }

  const Spelling* next_operator(bool is_prefix) {
    const std::string_view token = peek();
    for (const Spelling& spelling : spellings()) {
      if (spelling.precedence > 0 && spelling.word == token && (operand_count(spelling.operation) == 1) == is_prefix)
        return &spelling;
    }
    return nullptr;
  }

  /// As far as operators of at least this precedence reach.
  Terms expression(int least = 0) {
    constexpr int most_nesting = 200;
    if (++nesting_ > most_nesting) fail(ErrorCode::Unsupported, "it is nested past the limit of {}", most_nesting);
    const Spelling* prefix = next_operator(true);
    if (prefix != nullptr) take();
    Terms left = prefix != nullptr ? applied(prefix->operation, {expression(prefix->precedence)}) : operand();
    for (const Spelling* infix = nullptr; (infix = next_operator(false)) != nullptr && infix->precedence >= least;) {
      take();
      const Terms right = expression(infix->operation == Power ? infix->precedence : infix->precedence + 1);
      if (infix->operation == Choose) expect("else");
      left = infix->operation == Choose ? applied(Choose, {left, right, expression()})
                                        : applied(infix->operation, {left, right});
    }
    --nesting_;
    return left;
  }

  static Terms literal(std::string_view text) {
    const std::optional<double> value = parse_number(text);
    if (!value) refuse(text);
    return number(*value);
  }

  Terms operand() {
    if (accept("(")) {
      Terms inner = expression();
      expect(")");
      return inner;
    }
    std::string_view name = take();
    if (is_digit(name[0])) return literal(name);
    if (name == "L") return argument();
    while (accept(".")) name = take();
    if (name == "True" || name == "False") return number(name == "True" ? 1 : 0);
    if (name == "inf" || name == "oo" || name == "int_oo") return number(HUGE_VAL);
    if (!is_in_name(name[0])) refuse(name);
    return accept("(") ? call(name) : names_.symbol(std::string(name));
  }

  Terms argument() {
    std::vector<std::string> path;
    for (;;) {
      if (accept("[")) {
        path.push_back(take_unquoted());
        expect("]");
      } else if (!accept(".")) {
        return names_.argument(path, std::nullopt);
      } else if (const std::string_view member = take(); member == "size" && accept("(")) {
        break;
      } else {
        path.emplace_back(member);
      }
    }
    expect(")");
    expect("[");
    const double axis = literal(take())[0].number;
    expect("]");
    return names_.argument(path, static_cast<int64_t>(std::min(axis, 1e9)));
  }

  Terms call(std::string_view name) {
    if (name == "Symbol" || name == "Float") {
      const std::string content = take_unquoted();
      // What follows are assumptions, such as positive=True.
      while (!accept(")")) take();
      return name == "Symbol" ? names_.symbol(content) : literal(content);
    }
    std::vector<Terms> arguments{expression()};
    while (accept(",")) arguments.push_back(expression());
    expect(")");
    Terms result = arguments[0];
    if (arguments.size() == 1) {
      if (name == "Integer" || name == "ToFloat" || name == "sym_float" || name == "float") return result;
      if (name.ends_with("sqrt")) return applied(Power, {result, number(0.5)});
    }
    const std::optional<SizeOperation> operation = operation_named(name);
    if (!operation || (operand_count(*operation) == 1) != (arguments.size() == 1)) refuse(name);
    if (arguments.size() == 1) return applied(*operation, {result});
    for (size_t i = 1; i < arguments.size(); ++i) result = applied(*operation, {result, arguments[i]});
    return result;
  }

  std::string_view rest_;
  const FormulaNames& names_;
  int nesting_ = 0;
};

}  // namespace

Terms parse_formula(std::string_view text, const FormulaNames& names) { return Parser(text, names).whole(); }

std::optional<SizeOperation> operation_named(std::string_view function) {
  const std::string_view name = without_module(function);
  for (const Function& known : functions) {
    if (!name.empty() && std::ranges::count(known.names, name) > 0) return known.operation;
  }
  return std::nullopt;
}

Terms applied(SizeOperation operation, std::initializer_list<Terms> operands) {
  constexpr size_t most_terms = 8192;
  Terms terms;
  for (const Terms& operand : operands) terms.insert(terms.end(), operand.begin(), operand.end());
  if (terms.size() >= most_terms) fail(ErrorCode::Unsupported, "it is past the limit of {} terms", most_terms);
  if (operation == Negate && terms.size() == 1 && terms[0].operation == Number) return number(-terms[0].number);
  terms.push_back({operation});
  return terms;
}

}  // namespace plumb::torch
