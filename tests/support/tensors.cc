#include "support/tensors.h"

#include <algorithm>
#include <cmath>

#include "plumb/error.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/core/shape.h"

namespace plumb::test {

Tensor random_tensor(Rng& rng, Shape shape, DType dtype, double low, double high) {
  Tensor tensor = Tensor::uninitialized(DType::Float64, std::move(shape));
  const bool whole = !is_float(dtype);
  for (double& value : tensor.values<double>()) {
    const double unit = static_cast<double>(rng() >> 11) * 0x1p-53;
    value = whole ? std::floor(low + unit * (high + 1 - low)) : low + unit * (high - low);
  }
  return convert(tensor, dtype);
}

int64_t random_int(Rng& rng, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(rng() % static_cast<uint64_t>(high - low + 1));
}

testing::AssertionResult tensors_match(const Tensor& got, const Tensor& want, double tolerance) {
  if (!got || got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return testing::AssertionFailure() << format("got {}, want {}", got, want);
  }
  const auto differs = [&](size_t i, auto a, auto b) {
    return testing::AssertionFailure() << format("element {} of {} is {}, want {}", i, want, a, b);
  };
  if (!is_float(want.dtype())) {
    const Ints a = to_ints(got);
    const Ints b = to_ints(want);
    const size_t i = std::mismatch(a.begin(), a.end(), b.begin()).first - a.begin();
    return i == a.size() ? testing::AssertionSuccess() : differs(i, a[i], b[i]);
  }
  const std::vector<double> a = to_doubles(got);
  const std::vector<double> b = to_doubles(want);
  double largest = 0;
  for (const double value : b) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (!(std::abs(a[i] - b[i]) <= tolerance * largest)) return differs(i, a[i], b[i]);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult fails_with(const std::function<void()>& action, const std::string& fragment) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string(error.what()).find(fragment) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace plumb::test
