#include "plumb/generator.h"
#include "runtime/session/c/handles.h"

struct plumb_generator {
  plumb::Generator generator;
  plumb::Sampling sampling;
};

using namespace plumb::c;

plumb_status plumb_generator_create(const plumb_model* model, const plumb_options* options, plumb_generator** generator,
                                    plumb_error** error) {
  return make_handle(generator, error, [&] {
    const plumb_options defaults;
    const plumb_options& given = options != nullptr ? *options : defaults;
    return plumb_generator{plumb::Generator(non_null(model, "model")->model, given.session, given.cache)};
  });
}

plumb_status plumb_generator_feed(plumb_generator* generator, const int64_t* tokens, size_t token_count,
                                  const float** logits, size_t* logit_count, plumb_error** error) {
  return status_of(error, [&] {
    const auto last = non_null(generator, "generator")->generator.feed(array_of(tokens, token_count, "tokens"));
    if (logits != nullptr) *logits = last.data();
    if (logit_count != nullptr) *logit_count = last.size();
  });
}

plumb_status plumb_generator_next(plumb_generator* generator, const plumb_sampling* sampling, int64_t* token,
                                  plumb_error** error) {
  return status_of(error, [&] {
    const plumb_sampling given = sampling != nullptr ? *sampling : plumb_sampling{};
    plumb::Sampling& own = non_null(generator, "generator")->sampling;
    own.temperature = given.temperature;
    own.top_k = given.top_k;
    own.top_p = given.top_p != 0 ? given.top_p : 1;
    own.min_p = given.min_p;
    own.repetition_penalty = given.repetition_penalty != 0 ? given.repetition_penalty : 1;
    const auto suppressed = array_of(given.suppressed, given.suppressed_count, "suppressed");
    own.suppressed.assign(suppressed.begin(), suppressed.end());
    int64_t& chosen = *non_null(token, "token");
    chosen = generator->generator.next(own);
  });
}

plumb_status plumb_generator_truncate(plumb_generator* generator, size_t length, plumb_error** error) {
  return status_of(error, [&] { non_null(generator, "generator")->generator.truncate(static_cast<int64_t>(length)); });
}

plumb_status plumb_generator_reset(plumb_generator* generator, plumb_error** error) {
  return plumb_generator_truncate(generator, 0, error);
}

plumb_status plumb_generator_attend_to(plumb_generator* generator, const plumb_tensor* encoder_output,
                                       plumb_error** error) {
  return status_of(error, [&] {
    non_null(generator, "generator")->generator.attend_to(non_null(encoder_output, "encoder_output")->tensor);
  });
}

void plumb_generator_cancel(plumb_generator* generator) {
  if (generator != nullptr) generator->generator.cancel();
}

void plumb_generator_free(plumb_generator* generator) { delete generator; }
