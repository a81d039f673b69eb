#include "runtime/session/edge.h"

#include <new>
#include <stdexcept>
#include <system_error>

#include "plumb/version.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorCode::LimitExceeded, "out of memory"};
  } catch (const std::length_error&) {
    return {ErrorCode::LimitExceeded, "out of memory: a size is larger than any machine holds"};
  } catch (const std::system_error& error) {
    return {ErrorCode::LimitExceeded, format("the system refused a resource, such as a thread: {}", error.what())};
  } catch (const std::exception& error) {
    return {ErrorCode::Internal, format("a fault in Plumb: {}", error.what())};
  }
}

}  // namespace

void rethrow_as_error(std::string_view file) {
  const Error error = current_error();
  const std::string quoted = format("'{}'", file);
  if (file.empty() || std::string_view(error.what()).find(quoted) != std::string_view::npos) throw Error(error);
  rethrow_in(quoted, error);
}

std::string_view version() { return PLUMB_VERSION; }

}  // namespace plumb
