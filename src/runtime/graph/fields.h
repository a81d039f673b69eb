#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace plumb {

class Graph;
using GraphPtr = std::shared_ptr<const Graph>;

/// Walks an operator's attributes by name. Saving, loading, printing and rewriting subgraphs are each one visitor.
/// The names, and the names of enumerators, are stored in `.plumb` files and never change.
class FieldVisitor {
 public:
  virtual ~FieldVisitor() = default;

  void operator()(std::string_view name, int64_t& value) { integer(name, value); }
  void operator()(std::string_view name, double& value) { real(name, value); }
  void operator()(std::string_view name, Ints& value) { integers(name, value); }
  void operator()(std::string_view name, std::vector<double>& value) { reals(name, value); }
  void operator()(std::string_view name, std::string& value) { text(name, value); }
  void operator()(std::string_view name, GraphPtr& value) { graph(name, value); }
  void operator()(std::string_view name, bool& value);

  /// An enumeration is visited as text. `enum_names(Enum)` lists its enumerators in order.
  template <class Enum>
  requires std::is_enum_v<Enum>
  void operator()(std::string_view name, Enum& value) {
    value = static_cast<Enum>(choice(name, enum_names(value), static_cast<size_t>(value)));
  }

 protected:
  virtual void integer(std::string_view /*name*/, int64_t& /*value*/) {}
  virtual void real(std::string_view /*name*/, double& /*value*/) {}
  virtual void integers(std::string_view /*name*/, Ints& /*value*/) {}
  virtual void reals(std::string_view /*name*/, std::vector<double>& /*value*/) {}
  virtual void text(std::string_view /*name*/, std::string& /*value*/) {}
  virtual void graph(std::string_view /*name*/, GraphPtr& /*value*/) {}

 private:
  size_t choice(std::string_view name, std::span<const std::string_view> choices, size_t current);
};

template <class Enum>
std::string_view enum_name(Enum value) {
  return enum_names(value)[static_cast<size_t>(value)];
}

}  // namespace plumb
