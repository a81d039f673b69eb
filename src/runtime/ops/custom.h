#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/op.h"

namespace plumb {

/// An attribute in a form that any operator's fits. A single number is a list of one.
struct Attribute {
  /// The numbers are stored in `.plumb` files and never change.
  enum class Kind { Integers = 0, Reals = 1, Text = 2 };

  std::string name;
  Kind kind = Kind::Integers;
  Ints integers;
  std::vector<double> reals;
  std::string text;

  /// Shows the member of its kind to `visit`, under the name `as`.
  void visit_value(FieldVisitor& visit, std::string_view as);
};

struct Custom;

/// The code of a custom operator.
class CustomKernel {
 public:
  virtual ~CustomKernel() = default;
  virtual Types infer(const Custom& op, const Operands& in, size_t output_count) const = 0;
  virtual void run(const Custom& op, const Inputs& in, Outputs out) const = 0;
};

/// A source operator whose code lies in a plugin. An artifact stores all but the kernel, so it opens without the
/// plugin.
struct Custom {
  static constexpr std::string_view name = "Custom";
  std::string source_op;
  std::vector<Attribute> attributes;
  /// What the kernel said of the outputs at import: for each its element type, its rank or -1, and its extents.
  Ints output_types;
  std::shared_ptr<const CustomKernel> kernel;

  /// Fills in `output_types`.
  void declare_outputs(const Operands& in, size_t count);
  /// Throws an error that names the operator and the way to give its plugin.
  [[noreturn]] void fail_as_missing() const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
