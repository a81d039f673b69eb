#pragma once

#include <span>
#include <vector>

#include "compiler/pipeline/model_source.h"
#include "native/bindings.h"
#include "plumb/model.h"

namespace plumb::python {

/// Must precede the other functions here.
void import_numpy();

/// Shares the memory of a dense array on the CPU, and copies anything else. `name` is for errors.
Tensor to_tensor(nb::handle value, std::string_view name);

/// The memory of a writable, row-major NumPy array. Throws for anything else.
Tensor to_output(nb::handle array, std::string_view name);

/// `inputs` is a tuple by position or a dict by name. float64 and int64 data take their input's type.
NamedTensors named_inputs(const Signature& signature, nb::handle inputs);
/// As `named_inputs`, in the order that a session takes them.
std::vector<Tensor> positional_inputs(const Model& model, nb::handle inputs);

/// A NumPy array that shares the elements, or None for no tensor.
nb::object to_array(Tensor tensor);
nb::list to_arrays(std::vector<Tensor> tensors);

inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}
/// Of a path, or of bytes that must outlive the result.
ModelSource source_of(nb::handle file);
inline nb::bytes to_bytes(std::span<const std::byte> bytes) { return nb::bytes(bytes.data(), bytes.size()); }

}  // namespace plumb::python
