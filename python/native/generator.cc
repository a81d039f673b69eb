#include "plumb/generator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <utility>

#include "native/arrays.h"
#include "native/interruption.h"
#include "runtime/core/check.h"
#include "runtime/platform/process.h"
#include "runtime/session/backends.h"
#include "runtime/session/generator_access.h"
#include "runtime/session/session_access.h"

namespace plumb::python {
namespace {

using Tokens = std::vector<int64_t>;

/// A generator that Python's threads take turns at.
class SharedGenerator {
 public:
  SharedGenerator(const Model& model, SessionOptions options, int64_t capacity, const std::string& precision) {
    options.on_warning = warnings_.sink();
    const CacheOptions cache{capacity, parse_precision(precision)};
    generator_ = without_gil([&] { return std::make_unique<Generator>(model, std::move(options), cache); });
    std::exchange(warnings_, {}).issue();
  }
  SharedGenerator(const SharedGenerator&) = delete;
  SharedGenerator& operator=(const SharedGenerator&) = delete;
  /// It waits for its runtime's turn, whose holder may need the GIL.
  ~SharedGenerator() { close(); }

  /// Calls `action` with the generator, and without the GIL. Ctrl-C ends it.
  template <class Action>
  void use(const Action& action) {
    Interruption interruption{nb::none()};
    const auto should_stop = [&] { return interruption.should_stop(); };
    try {
      without_gil([&] {
        const std::lock_guard lock(mutex_);
        if (!generator_) fail(ErrorCode::InvalidArgument, "the generator is closed");
        stop_when(GeneratorAccess::session(*generator_), std::cref(should_stop));
        action(*generator_);
        return std::exchange(warnings_, {});
      }).issue();
    } catch (const Error&) {
      interruption.rethrow();
      throw;
    }
  }

  template <class Get>
  auto get(const Get& from) {
    std::invoke_result_t<Get, Generator&> result{};
    use([&](Generator& generator) { result = from(generator); });
    return result;
  }

  void close() {
    without_gil([&] {
      const std::lock_guard lock(mutex_);
      generator_.reset();
    });
  }

 private:
  ForkSafeMutex mutex_;
  Warnings warnings_;
  std::unique_ptr<Generator> generator_;
};

nb::object feed(SharedGenerator& shared, const Tokens& tokens, bool all_logits) {
  return to_array(shared.get([&](Generator& generator) {
    if (all_logits) return generator.feed_all(tokens);
    const std::span<const float> logits = generator.feed(tokens);
    return Tensor::from_bytes(DType::Float32, {std::ssize(logits)}, std::as_bytes(logits));
  }));
}

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<Sampling>(module, "Sampling")
      .def(nb::init<double, int64_t, double, double, double, Tokens, std::optional<uint64_t>>(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<SharedGenerator>(module, "Generator")
      .def(nb::init<Model, SessionOptions, int64_t, std::string>())
      .def("feed", feed)
      .def("next",
           [](SharedGenerator& shared, const Sampling& sampling) {
             return shared.get([&](Generator& it) { return it.next(sampling); });
           })
      .def("truncate",
           [](SharedGenerator& shared, int64_t length) { shared.use([&](Generator& it) { it.truncate(length); }); })
      .def("attend_to",
           [](SharedGenerator& shared, nb::handle array) {
             const Tensor context = to_tensor(array, "encoder_output");
             shared.use([&](Generator& it) { it.attend_to(context); });
           })
      .def("tokens",
           [](SharedGenerator& shared) {
             return shared.get([](Generator& it) { return Tokens(it.tokens().begin(), it.tokens().end()); });
           })
      .def("capacity", [](SharedGenerator& shared) { return shared.get([](Generator& it) { return it.capacity(); }); })
      .def("close", &SharedGenerator::close);
}

}  // namespace plumb::python
