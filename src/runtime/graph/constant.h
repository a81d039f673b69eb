#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/core/weight_format.h"
#include "runtime/graph/packing.h"
#include "runtime/graph/type.h"

namespace plumb {

/// A value that is known before the run. It is immutable, and shared by every graph, plan and session that uses it.
class Constant {
 public:
  explicit Constant(Tensor plain);
  /// `storage` must have the shape `packed_shape(packing, ...)`.
  Constant(Shape shape, Packing packing, Tensor storage);
  /// `storage` must be uint8, in the shape that `WeightPanels` gives.
  Constant(Type type, WeightFormat format, Tensor storage);
  ~Constant();

  const Type& type() const { return type_; }
  Packing packing() const { return packing_; }
  /// Null unless the packing is `Formatted`.
  const WeightFormat* format() const { return packing_ == Packing::Formatted ? &format_ : nullptr; }
  const Tensor& storage() const { return storage_; }
  /// The elements if they are stored plain, otherwise null.
  const Tensor* plain() const { return packing_ == Packing::Plain ? &storage_ : nullptr; }
  /// The elements, unpacked if need be. Do not write to them.
  Tensor tensor() const;

  /// A backend's own form of these elements. `make` runs once per key, whichever session asks first, and the result
  /// lives as long as the constant. `make` must not call `derived` on the same constant.
  const Tensor& derived(const std::string& key, const std::function<Tensor()>& make) const;

 private:
  struct DerivedForms;

  Type type_;
  Packing packing_ = Packing::Plain;
  WeightFormat format_;
  Tensor storage_;
  std::unique_ptr<DerivedForms> derived_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

/// Of a constant that has a format. They share their storage.
ConstantPtr transposed_weights(const Constant& weights);

}  // namespace plumb
