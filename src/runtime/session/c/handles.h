#pragma once

// What lies behind the handles of the C API, and the edge at which exceptions become statuses.

#include <memory>
#include <span>
#include <string_view>

#include "plumb/c_api.h"
#include "plumb/compiler.h"
#include "plumb/generator.h"

struct plumb_options {
  plumb::SessionOptions session;
  plumb::LoadOptions load;
  bool names_backends = false;
  std::vector<std::string> keep_float;
  plumb::CacheOptions cache;
  std::string weight_format;
};

struct plumb_tensor {
  plumb::Tensor tensor;
  bool borrowed = false;
};

struct plumb_model {
  plumb::Model model;
};

namespace plumb::c {

/// The status for the exception being handled. Its text goes to `error`, if that is given.
plumb_status report_exception(plumb_error** error) noexcept;

template <class Action>
plumb_status status_of(plumb_error** error, const Action& action) noexcept {
  if (error != nullptr) *error = nullptr;
  try {
    action();
    return PLUMB_OK;
  } catch (...) {
    return report_exception(error);
  }
}

[[noreturn]] void refuse_null(std::string_view argument);

template <class T>
T* non_null(T* pointer, std::string_view argument) {
  if (pointer == nullptr) refuse_null(argument);
  return pointer;
}

template <class T>
std::span<T> array_of(T* first, size_t count, std::string_view argument) {
  return {count == 0 ? first : non_null(first, argument), count};
}

/// Hands what `make` returns to the caller, in `*result`.
template <class Handle, class Make>
plumb_status make_handle(Handle** result, plumb_error** error, const Make& make) noexcept {
  return status_of(error, [&] {
    *non_null(result, "the place for the new handle") = nullptr;
    *result = new Handle(make());
  });
}

NamedTensors named_tensors(std::span<const char* const> names, std::span<plumb_tensor* const> handles);

Shape shape_of(const int64_t* extents, size_t rank);

}  // namespace plumb::c
