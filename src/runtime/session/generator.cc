#include "plumb/generator.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/graph/decoder.h"
#include "runtime/session/edge.h"
#include "runtime/session/generator_access.h"
#include "runtime/session/model_access.h"
#include "runtime/session/sampler.h"
#include "runtime/session/session_access.h"

namespace plumb {
namespace {

constexpr int64_t usual_capacity = 4096;
/// Longer steps gain nothing, and take more memory.
constexpr int64_t longest_cached_step = 128;
/// Steps are padded to a multiple of this, and a context's caches to one of the next, so that few plans serve them all.
constexpr int64_t step_unit = 8;
constexpr int64_t context_unit = 256;

/// Its pages take no memory until they are written.
Tensor untouched_zeros(DType dtype, Shape shape) {
  const size_t bytes = checked_byte_size(dtype, shape);
  const std::shared_ptr<void> memory(std::calloc(bytes + memory_alignment, 1), std::free);
  if (!memory) fail(ErrorCode::LimitExceeded, "out of memory for the cache; give it a lower capacity");
  auto* start = static_cast<std::byte*>(memory.get());
  return Tensor::borrow(dtype, std::move(shape), start + -reinterpret_cast<uintptr_t>(start) % memory_alignment,
                        memory);
}

/// One of the decoder's graphs, as a model that takes inputs like these.
Model model_of(const Model& whole, const GraphPtr& graph, std::span<const Tensor> inputs) {
  Network network{.name = whole.name(), .graph = graph};
  network.signature.inputs.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) network.signature.inputs[i].dtype = inputs[i].dtype();
  network.signature.outputs.resize(graph->outputs().size());
  return make_model(std::move(network), blobs_of(whole));
}

const Decoder& decoder_of(const Model& model) {
  if (!network_of(model).decoder) {
    fail(ErrorCode::Unsupported,
         "model '{}' is no decoder with a cache. It must take token ids, give logits, and hand its past from inputs to "
         "outputs or keep it in buffers. Export it with its past, or merged for an encoder-decoder, and compile it "
         "again",
         model.name());
  }
  return *network_of(model).decoder;
}

}  // namespace

class PLUMB_HIDDEN Generator::State {
 public:
  State(const Model& model, SessionOptions options, const CacheOptions& cache)
      : decoder(decoder_of(model)),
        capacity(cache.capacity != 0 ? cache.capacity : std::min(usual_capacity, decoder.most_positions)),
        sampler(options.seed ? *options.seed : std::random_device()()),
        model_(model),
        cache_type_(cache.precision == Precision::Float16 ? DType::Float16 : DType::Float32) {
    if (capacity < 1 || capacity > decoder.most_positions) {
      fail(ErrorCode::InvalidArgument, "the capacity must be from 1 to {}, the most that model '{}' takes, not {}",
           decoder.most_positions, model.name(), capacity);
    }
    if (options.self_test) options.backends = Session(model, options).backends();
    options.self_test = false;
    if (!options.runtime) options.runtime.emplace();
    if (!decoder.why_copied.empty() && options.on_warning)
      options.on_warning(format("each token copies the whole past, which is slow, because {}", decoder.why_copied));
    tokens.reserve(std::min(capacity, int64_t{1} << 20));
    make_inputs();
    session.emplace(model_of(model, decoder.step, inputs), options);
    if (!decoder.listen) return;
    options.pinned_to_cpu.clear();
    options.on_warning = nullptr;
    listener_.emplace(model_of(model, decoder.listen, listener_inputs(inputs[Decoder::Context])), options);
  }

  void attend_to(const Tensor& context) {
    if (!decoder.needs_context())
      fail(ErrorCode::InvalidArgument, "model '{}' takes no encoder's output", model_.name());
    const Type& wanted = decoder.context_type();
    bool fits = context.dtype() == wanted.dtype && context.rank() == 3 && context.size() > 0;
    for (int axis = 0; fits && axis < 3; ++axis) fits = wanted.dim(axis) < 0 || wanted.dim(axis) == context.dim(axis);
    if (!fits)
      fail(ErrorCode::InvalidArgument, "the encoder's output is {}, but the decoder expects {}", context, wanted);
    truncate(0);
    set(Decoder::ContextLength, 0);
    if (decoder.listen) {
      if (context.dim(1) > context_capacity_) {
        make_caches(0, decoder.context_caches(), round_up(context.dim(1), context_unit));
        context_capacity_ = round_up(context.dim(1), context_unit);
      }
      note_other_run(*session);
      listener_->run(listener_inputs(context));
    } else {
      inputs[Decoder::Context] = context.clone();
    }
    set(Decoder::ContextLength, context.dim(1));
  }

  void truncate(int64_t length) {
    if (length < 0 || length > std::ssize(tokens))
      fail(ErrorCode::InvalidArgument, "a sequence of {} tokens cannot be cut to {}", tokens.size(), length);
    if (length < std::ssize(tokens)) has_logits_ = false;
    tokens.resize(length);
    rewind(std::min(done_, length));
  }

  void expect_room(size_t count) const {
    if (static_cast<int64_t>(tokens.size() + count) <= capacity) return;
    fail(ErrorCode::LimitExceeded, "the cache is full: it holds {} of its {} tokens, and cannot take {} more; {}",
         tokens.size(), capacity, count,
         capacity < decoder.most_positions ? "reset or truncate the sequence, or raise the capacity"
                                           : "the model takes no more, so reset or truncate the sequence");
  }

  /// With `all`, that gets the logits after each of the new tokens.
  std::span<const float> feed(std::span<const int64_t> added, Tensor* all) {
    expect_room(added.size());
    if (decoder.needs_context() && inputs[Decoder::ContextLength].values<int64_t>()[0] == 0)
      fail(ErrorCode::InvalidArgument, "model '{}' needs its encoder's output; call attend_to first", model_.name());
    if (added.empty() && (tokens.empty() || all != nullptr))
      fail(ErrorCode::InvalidArgument, "there is no token to feed");
    if (const auto wrong = std::ranges::find_if(added, [](int64_t token) { return token < 0; }); wrong != added.end())
      fail(ErrorCode::InvalidArgument, "token {} is negative", *wrong);
    const int64_t before = std::ssize(tokens);
    // Not `insert`, which may not be given the sequence's own tokens.
    for (const int64_t token : added) tokens.push_back(token);
    if (!has_logits_ && done_ == std::ssize(tokens)) rewind(done_ - 1);
    try {
      while (done_ < std::ssize(tokens)) step(all != nullptr ? before : std::ssize(tokens) - 1, all);
    } catch (...) {
      has_logits_ = false;
      truncate(before);
      throw;
    }
    has_logits_ = true;
    return std::as_const(outputs_[0]).values<float>().last(outputs_[0].dim(-1));
  }

  void cancel() {
    session->cancel();
    if (listener_) listener_->cancel();
  }

  const Decoder& decoder;
  const int64_t capacity;
  Sampler sampler;
  std::vector<int64_t> tokens;
  std::vector<Tensor> inputs;
  std::optional<Session> session;
  Observer* observer = nullptr;

 private:
  void set(Decoder::Input input, int64_t value) { inputs[input].values<int64_t>()[0] = value; }

  void make_inputs() {
    const Graph& graph = *decoder.step;
    inputs.resize(graph.inputs().size());
    outputs_.resize(graph.outputs().size());
    inputs[Decoder::Tokens] = one_token_;
    inputs[Decoder::Rows] = one_row_;
    for (const size_t i : {Decoder::Position, Decoder::ContextLength}) inputs[i] = Tensor::zeros(DType::Int64, {});
    inputs[Decoder::Context] = Tensor::zeros(graph.type(graph.inputs()[Decoder::Context]).dtype, {0});
    make_caches(0, decoder.context_caches(), 0);
    make_caches(decoder.context_caches(), decoder.first_state() - Decoder::FirstCache, capacity);
    restart_states();
  }

  void make_caches(size_t first, size_t end, int64_t length) {
    for (size_t i = Decoder::FirstCache + first; i < Decoder::FirstCache + end; ++i) {
      Shape shape = *decoder.step->type(decoder.step->inputs()[i]).shape;
      const int64_t panels = ceil_div(length, panel_width);
      const bool holds_keys = (i - Decoder::FirstCache) % 2 == 0;
      shape[holds_keys ? 1 : 2] = holds_keys ? panels : panels * panel_width;
      inputs[i] = untouched_zeros(cache_type_, std::move(shape));
    }
  }

  std::vector<Tensor> listener_inputs(const Tensor& context) const {
    const auto caches = std::span(inputs).subspan(Decoder::FirstCache - 1, decoder.context_caches() + 1);
    std::vector<Tensor> all(caches.begin(), caches.end());
    all[0] = context;
    return all;
  }

  void restart_states() {
    for (size_t i = 0; i < decoder.states.size(); ++i)
      inputs[decoder.first_state() + i] = decoder.states[i]->tensor().clone();
  }

  /// States cannot go back, so their tokens are run again.
  void rewind(int64_t length) {
    if (length == done_) return;
    done_ = decoder.states.empty() ? length : 0;
    restart_states();
  }

  /// Runs the next tokens, and computes the logits of those from `first_wanted` on.
  void step(int64_t first_wanted, Tensor* all) {
    int64_t most = decoder.most_tokens_in_step;
    if (decoder.why_copied.empty()) most = std::min(most, longest_cached_step);
    const int64_t count = std::min(most, std::ssize(tokens) - done_);
    // No token sees a later one, and the next step writes over what the padding left in the caches.
    const bool may_pad = decoder.states.empty() && count > step_unit / 2;
    const int64_t padded = may_pad ? std::min({round_up(count, step_unit), most, capacity - done_}) : count;
    const int64_t first_row = std::clamp<int64_t>(first_wanted - done_, 0, count);
    const int64_t rows = count - first_row;

    // Copying, unlike moving, keeps the room that each tensor has for a shape.
    const auto provide = [&](Decoder::Input input, const Tensor& single, int64_t length) {
      inputs[input] = single;
      if (length != 1)
        inputs[input] = Tensor::uninitialized(DType::Int64, single.rank() == 1 ? Shape{length} : Shape{1, length});
      return inputs[input].values<int64_t>();
    };
    const std::span<int64_t> ids = provide(Decoder::Tokens, one_token_, padded);
    for (int64_t i = 0; i < padded; ++i) ids[i] = tokens[done_ + std::min(i, count - 1)];
    const std::span<int64_t> wanted = provide(Decoder::Rows, one_row_, rows);
    std::iota(wanted.begin(), wanted.end(), first_row);
    set(Decoder::Position, done_);
    observer != nullptr ? run_observed(*session, inputs, outputs_, *observer) : session->run_into(inputs, outputs_);

    for (size_t i = 0; i < decoder.states.size(); ++i) std::swap(inputs[decoder.first_state() + i], outputs_[1 + i]);
    const Tensor& logits = outputs_[0];
    require(logits.rank() == 3 && logits.dim(0) == 1 && logits.dim(1) == rows && logits.dim(2) > 0,
            "the model gives the logits {} for {} tokens", logits, rows);
    if (all != nullptr && rows > 0) {
      if (!*all) *all = Tensor::uninitialized(DType::Float32, {std::ssize(tokens) - first_wanted, logits.dim(2)});
      require(all->dim(1) == logits.dim(2), "the number of logits changes");
      std::copy_n(logits.values<float>().data(), logits.size(),
                  all->values<float>().data() + (done_ + first_row - first_wanted) * logits.dim(2));
    }
    done_ += count;
  }

  const Model model_;
  const DType cache_type_;
  const Tensor one_token_ = Tensor::zeros(DType::Int64, {1, 1});
  const Tensor one_row_ = Tensor::zeros(DType::Int64, {1});
  std::optional<Session> listener_;
  std::vector<Tensor> outputs_;
  int64_t context_capacity_ = 0;
  int64_t done_ = 0;         ///< How many of the tokens have been run.
  bool has_logits_ = false;  ///< Whether `outputs_` has those of the last of them.
};

namespace {

/// Lets a selective build drop all that follows it.
[[gnu::always_inline]] inline void expect_generator() {
  if (!has_part("generator"))
    fail(ErrorCode::Unsupported,
         "this build of Plumb leaves out 'generator'; add the model to PLUMB_ONLY_FOR and build again");
}

}  // namespace

Generator::Generator(const Model& model, SessionOptions options, CacheOptions cache) {
  expect_generator();
  state_ = guarded([&] { return std::make_unique<State>(model, std::move(options), cache); });
}

Generator::Generator(Generator&& other) noexcept = default;
Generator& Generator::operator=(Generator&& other) noexcept = default;
Generator::~Generator() = default;

[[gnu::always_inline]] inline Generator::State& Generator::state() const {
  expect_generator();
  return *state_;
}

std::span<const float> Generator::feed(std::span<const int64_t> tokens) {
  return guarded([&] { return state().feed(tokens, nullptr); });
}

Tensor Generator::feed_all(std::span<const int64_t> tokens) {
  Tensor all;
  guarded([&] { state().feed(tokens, &all); });
  return all;
}

int64_t Generator::next(const Sampling& sampling) {
  return guarded([&] {
    State& own = state();
    Sampler::check(sampling);
    own.expect_room(1);
    // The token is run with those that follow it, if any do.
    return own.tokens.emplace_back(own.sampler.choose(own.feed({}, nullptr), own.tokens, sampling));
  });
}

std::vector<int64_t> Generator::generate(std::span<const int64_t> prompt, int64_t most_tokens,
                                         std::span<const int64_t> stop_tokens, const Sampling& sampling,
                                         const std::function<bool(int64_t)>& on_token) {
  const int64_t before = std::ssize(state().tokens);
  Sampler::check(sampling);
  std::vector<int64_t> made;
  try {
    feed(prompt);
    while (std::ssize(made) < most_tokens) {
      const int64_t token = made.emplace_back(next(sampling));
      if ((on_token && !on_token(token)) || std::ranges::count(stop_tokens, token) > 0) break;
    }
  } catch (...) {
    truncate(std::min<int64_t>(before, std::ssize(tokens())));
    throw;
  }
  return made;
}

void Generator::truncate(int64_t length) {
  guarded([&] { state().truncate(length); });
}

void Generator::attend_to(const Tensor& encoder_output) {
  guarded([&] { state().attend_to(encoder_output); });
}

void Generator::cancel() noexcept { state_->cancel(); }
std::span<const int64_t> Generator::tokens() const { return state().tokens; }
int64_t Generator::capacity() const { return state().capacity; }

void GeneratorAccess::observe(Generator& generator, Observer* observer) { generator.state().observer = observer; }
Session& GeneratorAccess::session(Generator& generator) { return *generator.state().session; }
std::span<const Tensor> GeneratorAccess::step_inputs(Generator& generator) { return generator.state().inputs; }

}  // namespace plumb
