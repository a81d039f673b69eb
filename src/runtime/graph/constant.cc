#include "runtime/graph/constant.h"

#include <map>
#include <mutex>

#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/graph/weight_panels.h"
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

Constant::Constant(Type type, WeightFormat format, Tensor storage) : Constant(std::move(storage)) {
  require(type_ == Type{DType::UInt8, WeightPanels::of(format, type).storage_shape()}, "{} is not a packed form of {}",
          storage_, type);
  type_ = std::move(type);
  packing_ = Packing::Formatted;
  format_ = format;
}

Constant::~Constant() = default;

ConstantPtr transposed_weights(const Constant& weights) {
  WeightFormat format = *weights.format();
  format.is_transposed = !format.is_transposed;
  const Type& type = weights.type();
  return std::make_shared<Constant>(Type{type.dtype, Shape{type.dim(1), type.dim(0)}}, format, weights.storage());
}

Tensor Constant::tensor() const {
  if (has_part("weight_formats") && format() != nullptr)
    return convert(WeightPanels::of(format_, type_).unpack(storage_), type_.dtype);
  return unpack(packing_, storage_, *type_.shape);
}

const Tensor& Constant::derived(const std::string& key, const std::function<Tensor()>& make) const {
  const std::lock_guard lock(derived_->mutex);
  const auto found = derived_->by_key.find(key);
  return found != derived_->by_key.end() ? found->second : derived_->by_key.emplace(key, make()).first->second;
}

}  // namespace plumb
