#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/session/c/handles.h"

/// The vectors are kept between runs, so that a warm run allocates nothing.
struct plumb_session {
  plumb::Session session;
  std::vector<plumb::Tensor> inputs;
  std::vector<plumb::Tensor> outputs;
};

struct plumb_runtime {
  plumb::Runtime runtime;
};

namespace plumb::c {
namespace {

/// Lets go of the caller's tensors when a run ends, however it ends.
class Run {
 public:
  explicit Run(plumb_session* session) : state_(*non_null(session, "session")) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    // Copying, unlike moving, keeps the room that each tensor has for a shape.
    const Tensor none;
    std::fill(state_.inputs.begin(), state_.inputs.end(), none);
    std::fill(state_.outputs.begin(), state_.outputs.end(), none);
  }

  void take_inputs(std::span<plumb_tensor* const> handles) {
    state_.inputs.resize(handles.size());
    for (size_t i = 0; i < handles.size(); ++i) state_.inputs[i] = input(handles, i);
  }

  void take_inputs(std::span<const char* const> names, std::span<plumb_tensor* const> handles) {
    state_.inputs = state_.session.model().arrange_inputs(named_tensors(names, handles));
  }

  void prepare() { state_.session.prepare(state_.inputs); }

  void give_outputs(std::span<plumb_tensor*> handles) {
    offer(handles);
    state_.session.run_into(state_.inputs, state_.outputs);
    // All that can fail comes before the first change to a handle.
    std::vector<std::unique_ptr<plumb_tensor>> made;
    for (size_t i = 0; i < handles.size(); ++i) {
      if (handles[i] == nullptr) made.push_back(std::make_unique<plumb_tensor>());
      if (handles[i] != nullptr && handles[i]->borrowed) expect_written_in_place(i, handles[i]->tensor);
    }
    auto next = made.begin();
    for (size_t i = 0; i < handles.size(); ++i) {
      if (handles[i] == nullptr) handles[i] = (next++)->release();
      if (!is_same(handles[i]->tensor, state_.outputs[i])) handles[i]->tensor = std::move(state_.outputs[i]);
    }
  }

 private:
  static const Tensor& input(std::span<plumb_tensor* const> handles, size_t i) {
    if (handles[i] == nullptr) refuse_null(format("inputs[{}]", i));
    return handles[i]->tensor;
  }

  static bool is_same(const Tensor& given, const Tensor& result) {
    return given && given.dtype() == result.dtype() && given.shape() == result.shape() &&
           (given.bytes() == result.bytes() || given.size() == 0);
  }

  const std::vector<TensorInfo>& declared() const { return state_.session.model().signature().outputs; }

  void offer(std::span<plumb_tensor*> handles) {
    if (handles.size() != declared().size()) {
      fail(ErrorCode::InvalidArgument, "output_count is {}, but the model gives {}", handles.size(),
           describe_tensors(declared()));
    }
    state_.outputs.resize(handles.size());
    for (size_t i = 0; i < handles.size(); ++i) {
      if (handles[i] == nullptr) continue;
      if (std::count(handles.begin(), handles.end(), handles[i]) > 1) {
        fail(ErrorCode::InvalidArgument, "the tensor for output '{}' is also given for another", declared()[i].name);
      }
      state_.outputs[i] = handles[i]->tensor;
    }
  }

  void expect_written_in_place(size_t i, const Tensor& given) const {
    if (is_same(given, state_.outputs[i])) return;
    fail(ErrorCode::InvalidArgument,
         "output '{}' is {}, but the borrowed tensor for it is {}; it must match, be writable, and overlap no input",
         declared()[i].name, state_.outputs[i], given);
  }

  plumb_session& state_;
};

}  // namespace
}  // namespace plumb::c

using namespace plumb::c;

plumb_status plumb_runtime_create(int32_t threads, plumb_runtime** runtime, plumb_error** error) {
  return make_handle(runtime, error, [&] { return plumb_runtime{plumb::Runtime(threads)}; });
}

void plumb_runtime_free(plumb_runtime* runtime) { delete runtime; }

plumb_status plumb_options_set_runtime(plumb_options* options, const plumb_runtime* runtime, plumb_error** error) {
  return status_of(error,
                   [&] { non_null(options, "options")->session.runtime = non_null(runtime, "runtime")->runtime; });
}

plumb_status plumb_session_create(const plumb_model* model, const plumb_options* options, plumb_session** session,
                                  plumb_error** error) {
  return make_handle(session, error, [&] {
    const plumb::Model& shared = non_null(model, "model")->model;
    return plumb_session{plumb::Session(shared, options != nullptr ? options->session : plumb::SessionOptions())};
  });
}

plumb_status plumb_session_run(plumb_session* session, plumb_tensor* const* inputs, size_t input_count,
                               plumb_tensor** outputs, size_t output_count, plumb_error** error) {
  return status_of(error, [&] {
    Run run(session);
    run.take_inputs(array_of(inputs, input_count, "inputs"));
    run.give_outputs(array_of(outputs, output_count, "outputs"));
  });
}

plumb_status plumb_session_run_named(plumb_session* session, const char* const* names, plumb_tensor* const* inputs,
                                     size_t input_count, plumb_tensor** outputs, size_t output_count,
                                     plumb_error** error) {
  return status_of(error, [&] {
    Run run(session);
    run.take_inputs(array_of(names, input_count, "names"), array_of(inputs, input_count, "inputs"));
    run.give_outputs(array_of(outputs, output_count, "outputs"));
  });
}

plumb_status plumb_session_prepare(plumb_session* session, plumb_tensor* const* inputs, size_t input_count,
                                   plumb_error** error) {
  return status_of(error, [&] {
    Run run(session);
    run.take_inputs(array_of(inputs, input_count, "inputs"));
    run.prepare();
  });
}

void plumb_session_cancel(plumb_session* session) {
  if (session != nullptr) session->session.cancel();
}

plumb_status plumb_session_reset_variables(plumb_session* session, plumb_error** error) {
  return status_of(error, [&] { non_null(session, "session")->session.reset_variables(); });
}

void plumb_session_free(plumb_session* session) { delete session; }
