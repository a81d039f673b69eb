#include "ops/order_keys.h"

#include <bit>

namespace plumb {
namespace {

constexpr uint64_t sign_bit = uint64_t{1} << 63;

uint64_t key_of(uint64_t value) { return value; }
uint64_t key_of(int64_t value) { return static_cast<uint64_t>(value) ^ sign_bit; }

uint64_t key_of(double value) {
  if (std::isnan(value)) return nan_order_key;
  const auto bits = std::bit_cast<uint64_t>(value);
  return value < 0 ? ~bits : bits | sign_bit;
}

}  // namespace

WideBuffer<uint64_t> order_keys(const Tensor& x) {
  WideBuffer<uint64_t> keys(x.shape());
  with_wide_type(x.dtype(), [&]<class T>(T) {
    const Widened<T> values(x);
    for (int64_t i = 0; i < x.size(); ++i) keys[i] = key_of(values[i]);
  });
  return keys;
}

}  // namespace plumb
