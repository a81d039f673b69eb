#include "runtime/ops/order_keys.h"

namespace plumb {

ComputeBuffer<uint64_t> order_keys(const Tensor& x) {
  ComputeBuffer<uint64_t> keys(x.shape());
  with_compute_type(x.dtype(), [&]<class T>(T) {
    const ComputeValues<T> values(x);
    for (int64_t i = 0; i < x.size(); ++i) keys[i] = order_key(values[i]);
  });
  return keys;
}

}  // namespace plumb
