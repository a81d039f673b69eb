#pragma once

// What the public classes need at the edge of the API.

#include <string_view>

#include "plumb/model.h"
#include "plumb/session.h"
#include "runtime/artifact/blobs.h"
#include "runtime/graph/network.h"

/// Keeps a class that is nested in an exported one out of the shared libraries' symbols.
#ifdef _WIN32
#define PLUMB_HIDDEN
#else
#define PLUMB_HIDDEN [[gnu::visibility("hidden")]]
#endif

namespace plumb {

/// Throws the exception being handled again as a `plumb::Error`. If `file` is given, its text names that file.
[[noreturn]] void rethrow_as_error(std::string_view file = {});

/// Calls `action`, and lets nothing but a `plumb::Error` out.
template <class Action>
decltype(auto) guarded(std::string_view file, const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_as_error(file);
  }
}

template <class Action>
decltype(auto) guarded(const Action& action) {
  return guarded({}, action);
}

/// Reaches the private parts of the public classes, for model_access.h and session_access.h.
struct ApiAccess {
  static Model make_model(Network network, BackendBlobs blobs);
  static const Network& network(const Model& model);
  static const BackendBlobs& blobs(const Model& model);
  static Session::State& state(Session& session);
  static const Session::State& state(const Session& session);
  static const std::shared_ptr<Resources>& resources(const Runtime& runtime);
};

}  // namespace plumb
