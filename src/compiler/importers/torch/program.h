#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/type.h"

/// What Plumb reads of torch.export's JSON schema.
namespace plumb::torch {

/// An extent: a number, or a formula of symbols in SymPy's notation. Equal formulas have equal values.
struct Size {
  int64_t number = unknown_dim;
  std::string formula;

  bool operator==(const Size&) const = default;
};

/// "s31" for "Symbol('s31', positive=True, integer=True)". Any other formula has no name.
std::string symbol_of(std::string_view formula);

/// What PyTorch recorded of a tensor.
struct TensorMeta {
  std::optional<DType> dtype;  ///< Absent if Plumb has no such type.
  bool is_dense = true;
  std::vector<Size> sizes;
  /// The layout in PyTorch's memory, for the example inputs. It decides which tensors share their elements.
  Ints example_sizes;
  Ints strides;
  int64_t offset = 0;
  /// A complex64, whose `dtype` is the uint64 that holds its bits.
  bool is_complex = false;
  /// For an integer that is no tensor: its formula, and its value for the example inputs.
  std::string formula;
  int64_t example = 0;

  int rank() const { return static_cast<int>(sizes.size()); }
  Type type() const;
};

struct FxGraph;

struct Argument {
  /// A Symbol is a number or a truth value that the graph computes.
  enum class Kind { None, Tensor, Symbol, Int, Float, Bool, Text, List, Graph, Complex, Other };

  Kind kind = Kind::None;
  std::string text;  ///< Also the name of a Tensor or Symbol.
  int64_t integer = 0;
  double real = 0;  ///< Also set for an Int or a Bool.
  std::vector<Argument> items;
  std::shared_ptr<const FxGraph> graph;
  double imaginary = 0;

  bool is_named() const { return kind == Kind::Tensor || kind == Kind::Symbol; }
};

struct FxNode {
  std::string name;
  std::string target;  ///< Such as "aten.add.Tensor".
  /// By the names in the operator's schema. Those left at their defaults are absent.
  std::vector<std::pair<std::string, Argument>> inputs;
  /// With lists spelled out.
  std::vector<Argument> outputs;

  /// Null if it is absent or None.
  const Argument* input(std::string_view key) const;
};

struct FxGraph {
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<FxNode> nodes;
  /// Symbols are here too, as tensors of rank 0.
  std::map<std::string, TensorMeta> values;
};

/// The role of one input or output of the main graph.
struct Role {
  std::string kind;  ///< Such as "user_input", "parameter" or "buffer_mutation".
  std::string path;  ///< The name in the module, such as "head.weight".
};

/// An end that is open is infinite.
struct SymbolRange {
  std::string formula;
  double least = 0;
  double most = 0;
};

struct Program {
  FxGraph graph;
  std::vector<Role> input_roles;
  std::vector<Role> output_roles;
  std::vector<SymbolRange> ranges;
  /// Python expressions of the inputs' sizes, which the traced path through the model relies on.
  std::vector<std::string> guards;
  /// Where each flattened argument lies among those of `forward`: "batch_image" for `batch["image"]`.
  std::vector<std::string> argument_paths;
};

/// Where a parameter, buffer or constant is stored.
struct Payload {
  std::string member;
  bool is_pickled = false;
  TensorMeta meta;
};

Program parse_program(std::span<const std::byte> json);
/// By the name in the module.
std::map<std::string, Payload> parse_payloads(std::span<const std::byte> json);

}  // namespace plumb::torch
