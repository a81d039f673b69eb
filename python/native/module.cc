#include <chrono>
#include <thread>

#include "compiler/files/json.h"
#include "native/arrays.h"
#include "plumb/int8.h"
#include "plumb/version.h"
#include "tools/report/documents.h"

namespace plumb::python {
namespace {

nb::object from_errors(const char* name) { return nb::module_::import_("plumbnn._errors").attr(name); }

const char* code_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument: return "invalid_argument";
    case ErrorCode::InvalidModel: return "invalid_model";
    case ErrorCode::Unsupported: return "unsupported";
    case ErrorCode::Io: return "io";
    case ErrorCode::LimitExceeded: return "limit_exceeded";
    case ErrorCode::Device: return "device";
    case ErrorCode::Cancelled: return "cancelled";
    case ErrorCode::Internal: break;
  }
  return "internal";
}

void set_exception(const nb::object& exception) { PyErr_SetObject(exception.type().ptr(), exception.ptr()); }

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const AccuracyError& error) {
    set_exception(from_errors("AccuracyError")(to_text(error.what()), to_python(report::int8_json(error.report()))));
  } catch (const Error& error) {
    set_exception(from_errors("Error")(to_text(error.what()), code_name(error.code())));
  }
}

}  // namespace

nb::str to_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object to_python(const Json& document) {
  return nb::module_::import_("json").attr("loads")(to_text(json_text(document)));
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // An interpreter that is shutting down ends a daemon thread by unwinding it, which would abort the process here.
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void Warnings::issue() const {
  for (const std::string& message : messages_) from_errors("warn")(to_text(message));
}

}  // namespace plumb::python

NB_MODULE(_native, module) {
  namespace python = plumb::python;
  // Daemon threads and other modules' globals rightly keep sessions alive at exit.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::translate);
  module.attr("version") = python::to_text(plumb::version());
  python::import_numpy();
  python::bind_session(module);
  python::bind_generator(module);
  python::bind_compiler(module);
  python::bind_verify(module);
}
