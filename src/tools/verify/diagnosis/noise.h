#pragma once

#include "tools/verify/diagnosis/fit.h"
#include "tools/verify/diagnosis/piece.h"

namespace plumb {

/// For each output, the noise that honest fp16 and int8 devices have on these very inputs. It simulates several.
std::vector<Noises> simulate_noise(const Piece& piece);

}  // namespace plumb
