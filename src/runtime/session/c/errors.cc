#include <string>

#include "runtime/core/check.h"
#include "runtime/session/c/handles.h"
#include "runtime/session/edge.h"

struct plumb_error {
  std::string message;
};

namespace plumb::c {
namespace {

static_assert(PLUMB_INVALID_ARGUMENT == static_cast<int>(ErrorCode::InvalidArgument) &&
              PLUMB_INTERNAL_ERROR == static_cast<int>(ErrorCode::Internal) &&
              PLUMB_CANCELLED == static_cast<int>(ErrorCode::Cancelled));

void store(plumb_error** error, const char* message) noexcept try {
  if (error != nullptr) *error = new plumb_error{message};
} catch (const std::bad_alloc&) {
  *error = nullptr;
}

}  // namespace

plumb_status report_exception(plumb_error** error) noexcept {
  try {
    rethrow_as_error();
  } catch (const Error& failure) {
    store(error, failure.what());
    return static_cast<plumb_status>(failure.code());
  } catch (const std::bad_alloc&) {
    return PLUMB_LIMIT_EXCEEDED;
  } catch (...) {
    store(error, "a callback threw an exception");
    return PLUMB_INTERNAL_ERROR;
  }
}

void refuse_null(std::string_view argument) { fail(ErrorCode::InvalidArgument, "{} is null", argument); }

}  // namespace plumb::c

const char* plumb_error_message(const plumb_error* error) {
  return error != nullptr ? error->message.c_str() : "no message: the error is null, as when memory has run out";
}

void plumb_error_free(plumb_error* error) { delete error; }
