#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <string>

#include "plumb/tensor.h"

namespace plumb::test {

using Rng = std::mt19937_64;

/// Uniform in [low, high]; integers and bools take whole values.
Tensor random_tensor(Rng& rng, Shape shape, DType dtype = DType::Float32, double low = -1, double high = 1);
int64_t random_int(Rng& rng, int64_t low, int64_t high);

/// Same type and shape; integers equal; floats within `tolerance` of the largest finite wanted magnitude, with NaN
/// and infinities in the same places.
testing::AssertionResult tensors_match(const Tensor& got, const Tensor& want, double tolerance = 1e-4);

/// Whether `action` throws a plumb::Error whose text holds `fragment`.
testing::AssertionResult fails_with(const std::function<void()>& action, const std::string& fragment);

}  // namespace plumb::test
