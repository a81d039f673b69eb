#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/files/json_fwd.h"

namespace plumb::python {

namespace nb = nanobind;

void bind_session(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_verify(nb::module_& module);

/// A name from a model need not be valid UTF-8.
nb::str to_text(std::string_view text);
/// Dictionaries and lists.
nb::object to_python(const Json& document);

/// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

template <class Action>
decltype(auto) without_gil(const Action& action) {
  const WithoutGil released;
  return action();
}

/// Keeps the library's warnings until Python can be told, since a filter may turn one into an exception.
class Warnings {
 public:
  std::function<void(const std::string&)> sink() {
    return [this](const std::string& message) { messages_.push_back(message); };
  }
  /// Needs the GIL.
  void issue() const;

 private:
  std::vector<std::string> messages_;
};

}  // namespace plumb::python
