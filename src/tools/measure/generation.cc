#include "tools/measure/generation.h"

#include <algorithm>
#include <random>

#include "runtime/graph/decoder.h"
#include "runtime/session/model_access.h"
#include "tools/inputs/made_up.h"
#include "tools/measure/timing.h"

namespace plumb {

std::vector<int64_t> made_up_tokens(int64_t count) {
  constexpr uint32_t smallest_vocabulary = 8;
  std::mt19937 engine;
  std::vector<int64_t> tokens(count);
  for (int64_t& token : tokens) token = static_cast<int64_t>(engine() % smallest_vocabulary);
  return tokens;
}

void attend_to_noise(Generator& generator, const Model& model, int64_t length) {
  const Decoder& decoder = *network_of(model).decoder;
  if (!decoder.needs_context()) return;
  const Type& type = decoder.context_type();
  Shape shape = type.shape.value();
  std::ranges::replace(shape, unknown_dim, length);
  generator.attend_to(random_tensor(type.dtype, std::move(shape)));
}

GenerationSpeed time_generation(Generator& generator, int64_t prompt_tokens, int64_t new_tokens) {
  constexpr size_t most_prompts = 5;
  constexpr double prompts_ms = 1000;
  GenerationSpeed speed;
  speed.new_tokens =
      std::clamp<int64_t>(std::max(generator.capacity() - prompt_tokens, generator.capacity() / 2), 1, new_tokens);
  speed.prompt_tokens = std::clamp<int64_t>(generator.capacity() - speed.new_tokens, 1, prompt_tokens);
  const std::vector<int64_t> tokens = made_up_tokens(speed.prompt_tokens + speed.new_tokens);
  const auto time = [&](int64_t first, int64_t count) {
    const Stopwatch watch;
    generator.feed(std::span(tokens).subspan(first, count));
    return watch.elapsed_ms();
  };
  time(0, speed.prompt_tokens);
  std::vector<double> times;
  for (const Stopwatch all; times.size() < most_prompts && all.elapsed_ms() < prompts_ms;) {
    generator.reset();
    times.push_back(time(0, speed.prompt_tokens));
  }
  speed.prompt_tokens_per_second = static_cast<double>(speed.prompt_tokens) * 1000 / quantile(times, 0.5);
  times.clear();
  for (int64_t i = 0; i < speed.new_tokens; ++i) times.push_back(time(speed.prompt_tokens + i, 1));
  speed.tokens_per_second = 1000 / quantile(times, 0.5);
  return speed;
}

}  // namespace plumb
