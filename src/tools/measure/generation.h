#pragma once

#include <vector>

#include "plumb/generator.h"

namespace plumb {

struct GenerationSpeed {
  int64_t prompt_tokens = 0;
  double prompt_tokens_per_second = 0;
  int64_t new_tokens = 0;
  double tokens_per_second = 0;
};

/// Seeded, and low enough for any vocabulary.
std::vector<int64_t> made_up_tokens(int64_t count);

/// Gives the decoder of an encoder-decoder a seeded context to attend to, of this length unless it fixes one.
void attend_to_noise(Generator& generator, const Model& model, int64_t length);

/// Times a prompt whose plans are made, and then single tokens, each by the median. Both are cut to the capacity.
GenerationSpeed time_generation(Generator& generator, int64_t prompt_tokens, int64_t new_tokens);

}  // namespace plumb
