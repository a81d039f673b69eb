#include "native/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>

#include "compiler/files/fit.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/dtype.h"
#include "runtime/core/limits.h"

namespace plumb::python {
namespace {

using DenseArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

/// In the order of `DType`. NumPy's own API costs a call a fraction of what DLPack and the buffer protocol do.
constexpr std::array<int, dtype_count> numpy_types = {NPY_FLOAT32, NPY_FLOAT16, NPY_NOTYPE, NPY_FLOAT64, NPY_INT8,
                                                      NPY_INT16,   NPY_INT32,   NPY_INT64,  NPY_UINT8,   NPY_UINT16,
                                                      NPY_UINT32,  NPY_UINT64,  NPY_BOOL};

nb::object from_helpers(const char* name) { return nb::module_::import_("plumbnn._arrays").attr(name); }

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::BFloat16 ? Code::Bfloat
                    : dtype == DType::Bool   ? Code::Bool
                    : is_float(dtype)        ? Code::Float
                    : is_unsigned(dtype)     ? Code::UInt
                                             : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<DType> plumb_type(nb::dlpack::dtype given) {
  for (int i = 0; i < dtype_count; ++i) {
    if (dlpack_type(static_cast<DType>(i)) == given) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Tensor dlpack_tensor(nb::handle value) {
  const auto array = std::make_shared<DenseArray>();
  if (!nb::try_cast(value, *array, false)) return {};
  const std::optional<DType> dtype = plumb_type(array->dtype());
  if (!dtype || reinterpret_cast<uintptr_t>(array->data()) % size_of(*dtype) != 0) return {};
  return Tensor::borrow_read_only(*dtype, {array->shape_ptr(), array->shape_ptr() + array->ndim()}, array->data(),
                                  array);
}

Tensor numpy_tensor(nb::handle value) {
  if (!PyArray_Check(value.ptr())) return {};
  auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
  const auto* type = std::find(numpy_types.begin(), numpy_types.end(), PyArray_TYPE(array));
  if (type == numpy_types.end() || !PyArray_ISCARRAY_RO(array)) return {};
  std::shared_ptr<PyObject> owner(value.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  });
  return Tensor::borrow(static_cast<DType>(type - numpy_types.begin()),
                        {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)}, PyArray_DATA(array),
                        std::move(owner));
}

/// No tensor if the memory cannot be used as it is.
Tensor shared_tensor(nb::handle value) {
  if (Tensor tensor = numpy_tensor(value)) return tensor;
  return dlpack_tensor(value);
}

Tensor retyped(Tensor tensor, DType dtype) {
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  return Tensor::borrow(dtype, owner->shape(), owner->bytes(), owner);
}

Tensor to_input(nb::handle value, const TensorInfo& info) {
  if (value.is_none()) return {};
  Tensor tensor = to_tensor(value, info.name);
  if (tensor.dtype() == info.dtype || (tensor.dtype() != DType::Float64 && tensor.dtype() != DType::Int64))
    return tensor;
  try {
    return fit_dtype(tensor, info.dtype);
  } catch (const Error& error) {
    rethrow_in(format("input '{}'", info.name), error);
  }
}

size_t input_count(const Signature& signature) { return signature.inputs.size() + signature.overridable.size(); }

const TensorInfo& input_at(const Signature& signature, size_t position) {
  const size_t required = signature.inputs.size();
  if (position >= input_count(signature))
    fail(ErrorCode::InvalidArgument, "too many inputs: the model takes {}", describe_tensors(signature.inputs));
  return position < required ? signature.inputs[position] : signature.overridable[position - required];
}

/// An input's own name comes before another's second one.
std::optional<size_t> position_of(const Signature& signature, std::string_view name) {
  std::optional<size_t> found;
  for (size_t i = 0; i < input_count(signature); ++i) {
    if (input_at(signature, i).name == name) return i;
    if (input_at(signature, i).is_called(name)) found = i;
  }
  return found;
}

std::string_view input_name(nb::handle key) {
  std::string_view name;
  if (!nb::try_cast(key, name))
    fail(ErrorCode::InvalidArgument, "an input's name is a string, not {}", nb::repr(key).c_str());
  return name;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

Tensor to_tensor(nb::handle value, std::string_view name) {
  if (Tensor tensor = shared_tensor(value)) return tensor;
  const nb::object copy = from_helpers("dense")(value, to_text(name));
  Tensor tensor = shared_tensor(copy[0]);
  if (!tensor) fail(ErrorCode::InvalidArgument, "'{}' is not an array of real numbers or booleans on the CPU", name);
  return nb::cast<bool>(copy[1]) ? retyped(std::move(tensor), DType::BFloat16) : tensor;
}

Tensor to_output(nb::handle array, std::string_view name) {
  Tensor tensor = numpy_tensor(array);
  if (!tensor || !PyArray_ISWRITEABLE(reinterpret_cast<PyArrayObject*>(array.ptr())))
    fail(ErrorCode::InvalidArgument, "the buffer for output '{}' is not a writable, row-major NumPy array", name);
  return tensor;
}

NamedTensors named_inputs(const Signature& signature, nb::handle inputs) {
  NamedTensors tensors;
  if (!nb::isinstance<nb::dict>(inputs)) {
    for (const nb::handle value : inputs) {
      const TensorInfo& info = input_at(signature, tensors.size());
      tensors[info.name] = to_input(value, info);
    }
    return tensors;
  }
  for (const auto [key, value] : nb::borrow<nb::dict>(inputs)) {
    const std::string_view name = input_name(key);
    const std::optional<size_t> position = position_of(signature, name);
    tensors.emplace(name, position ? to_input(value, input_at(signature, *position)) : Tensor());
  }
  return tensors;
}

std::vector<Tensor> positional_inputs(const Model& model, nb::handle inputs) {
  const Signature& signature = model.signature();
  std::vector<Tensor> tensors;
  tensors.reserve(signature.inputs.size());
  if (!nb::isinstance<nb::dict>(inputs)) {
    for (const nb::handle value : nb::borrow<nb::tuple>(inputs))
      tensors.push_back(to_input(value, input_at(signature, tensors.size())));
    return tensors;
  }
  for (const auto [key, value] : nb::borrow<nb::dict>(inputs)) {
    const std::optional<size_t> position = position_of(signature, input_name(key));
    if (position) tensors.resize(std::max(tensors.size(), *position + 1));
    // The model's own way is slower, and says what is wrong with a name.
    if (!position || tensors[*position]) return model.arrange_inputs(named_inputs(signature, inputs));
    tensors[*position] = to_input(value, input_at(signature, *position));
  }
  return tensors;
}

nb::object to_array(Tensor tensor) {
  if (!tensor) return nb::none();
  if (tensor.dtype() == DType::BFloat16)
    return from_helpers("as_bfloat16")(to_array(retyped(std::move(tensor), DType::UInt16)));
  auto* kept = new Tensor(std::move(tensor));
  nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  std::array<npy_intp, limits::rank> shape = {};
  std::copy(kept->shape().begin(), kept->shape().end(), shape.begin());
  nb::object array = nb::steal(PyArray_SimpleNewFromData(
      kept->rank(), shape.data(), numpy_types[static_cast<size_t>(kept->dtype())], kept->bytes()));
  if (!array || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

nb::list to_arrays(std::vector<Tensor> tensors) {
  nb::list arrays;
  for (Tensor& tensor : tensors) arrays.append(to_array(std::move(tensor)));
  return arrays;
}

}  // namespace plumb::python
