#include "runtime/graph/constant.h"

#include <map>
#include <mutex>

#include "runtime/core/check.h"
#include "runtime/platform/process.h"

namespace plumb {

struct Constant::DerivedForms {
  ForkSafeMutex mutex;
  std::map<std::string, Tensor> by_key;
};

Constant::Constant(Tensor plain)
    : type_(Type::of(plain)), storage_(std::move(plain)), derived_(std::make_unique<DerivedForms>()) {}

Constant::Constant(Shape shape, Packing packing, Tensor storage) : Constant(std::move(storage)) {
  require(storage_.shape() == packed_shape(packing, type_.dtype, shape), "{} is not a packed form of {}", storage_,
          shape);
  type_.shape = std::move(shape);
  packing_ = packing;
}

Constant::~Constant() = default;

Tensor Constant::tensor() const { return unpack(packing_, storage_, *type_.shape); }

const Tensor& Constant::derived(const std::string& key, const std::function<Tensor()>& make) const {
  const std::lock_guard lock(derived_->mutex);
  const auto found = derived_->by_key.find(key);
  return found != derived_->by_key.end() ? found->second : derived_->by_key.emplace(key, make()).first->second;
}

}  // namespace plumb
