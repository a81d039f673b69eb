#include "plumb/version.h"
#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/session/c/handles.h"

namespace plumb::c {
namespace {

const char* name_or_empty(const char* name) { return name != nullptr ? name : ""; }

// A plumb_tensor_info is never defined: it is a TensorInfo in the model's signature.
const plumb_tensor_info* entry(const std::vector<TensorInfo>& infos, size_t index) {
  return index < infos.size() ? reinterpret_cast<const plumb_tensor_info*>(&infos[index]) : nullptr;
}

const TensorInfo& declared(const plumb_tensor_info* info) { return *reinterpret_cast<const TensorInfo*>(info); }

const Dimension* dimension(const plumb_tensor_info* info, size_t axis) {
  const bool exists = info != nullptr && declared(info).shape && axis < declared(info).shape->size();
  return exists ? &(*declared(info).shape)[axis] : nullptr;
}

}  // namespace
}  // namespace plumb::c

using namespace plumb::c;

const char* plumb_version(void) { return PLUMB_VERSION; }

plumb_status plumb_model_open(const char* path, const char* name, plumb_model** model, plumb_error** error) {
  return make_handle(model, error,
                     [&] { return plumb_model{plumb::Model::open(non_null(path, "path"), name_or_empty(name))}; });
}

plumb_status plumb_model_map(const char* path, const char* name, plumb_model** model, plumb_error** error) {
  return make_handle(model, error, [&] {
    return plumb_model{plumb::Artifact::map(non_null(path, "path")).model(name_or_empty(name))};
  });
}

plumb_status plumb_model_open_descriptor(int descriptor, uint64_t offset, uint64_t byte_size, const char* name,
                                         plumb_model** model, plumb_error** error) {
  return make_handle(model, error, [&] {
    return plumb_model{plumb::Artifact::open_descriptor(descriptor, offset, byte_size).model(name_or_empty(name))};
  });
}

plumb_status plumb_model_map_descriptor(int descriptor, uint64_t offset, uint64_t byte_size, const char* name,
                                        plumb_model** model, plumb_error** error) {
  return make_handle(model, error, [&] {
    return plumb_model{plumb::Artifact::map_descriptor(descriptor, offset, byte_size).model(name_or_empty(name))};
  });
}

plumb_status plumb_model_from_bytes(const void* bytes, size_t byte_size, const char* name, plumb_model** model,
                                    plumb_error** error) {
  return make_handle(model, error, [&] {
    const std::span<const std::byte> file = array_of(static_cast<const std::byte*>(bytes), byte_size, "bytes");
    return plumb_model{plumb::Artifact::from_bytes(file).model(name_or_empty(name))};
  });
}

plumb_status plumb_model_borrow_bytes(const void* bytes, size_t byte_size, const char* name, plumb_model** model,
                                      plumb_error** error) {
  return make_handle(model, error, [&] {
    const std::span<const std::byte> file = array_of(static_cast<const std::byte*>(bytes), byte_size, "bytes");
    if (reinterpret_cast<uintptr_t>(bytes) % plumb::memory_alignment != 0) {
      plumb::fail(plumb::ErrorCode::InvalidArgument,
                  "the bytes are not aligned to {}; align them, or copy them with plumb_model_from_bytes",
                  plumb::memory_alignment);
    }
    const std::shared_ptr<const void> callers(bytes, [](const void*) {});
    return plumb_model{plumb::Artifact::from_bytes(file, callers).model(name_or_empty(name))};
  });
}

const char* plumb_model_name(const plumb_model* model) {
  return model != nullptr ? model->model.name().c_str() : nullptr;
}

size_t plumb_model_input_count(const plumb_model* model) {
  return model != nullptr ? model->model.signature().inputs.size() : 0;
}

size_t plumb_model_output_count(const plumb_model* model) {
  return model != nullptr ? model->model.signature().outputs.size() : 0;
}

const plumb_tensor_info* plumb_model_input(const plumb_model* model, size_t index) {
  return model != nullptr ? entry(model->model.signature().inputs, index) : nullptr;
}

const plumb_tensor_info* plumb_model_output(const plumb_model* model, size_t index) {
  return model != nullptr ? entry(model->model.signature().outputs, index) : nullptr;
}

void plumb_model_free(plumb_model* model) { delete model; }

const char* plumb_info_name(const plumb_tensor_info* info) {
  return info != nullptr ? declared(info).name.c_str() : nullptr;
}

plumb_dtype plumb_info_dtype(const plumb_tensor_info* info) {
  return info != nullptr ? static_cast<plumb_dtype>(declared(info).dtype) : -1;
}

int32_t plumb_info_rank(const plumb_tensor_info* info) {
  return info != nullptr && declared(info).shape ? static_cast<int32_t>(declared(info).shape->size()) : -1;
}

int64_t plumb_info_dim(const plumb_tensor_info* info, size_t axis) {
  const plumb::Dimension* found = dimension(info, axis);
  return found != nullptr && found->size >= 0 ? found->size : -1;
}

const char* plumb_info_symbol(const plumb_tensor_info* info, size_t axis) {
  const plumb::Dimension* found = dimension(info, axis);
  return found != nullptr && !found->symbol.empty() ? found->symbol.c_str() : nullptr;
}

size_t plumb_info_quantization(const plumb_tensor_info* info, const float** scales, const int32_t** zero_points,
                               int64_t* axis) {
  const plumb::Quantization none;
  const plumb::Quantization& found =
      info != nullptr && declared(info).quantization ? *declared(info).quantization : none;
  if (scales != nullptr) *scales = found.scale.data();
  if (zero_points != nullptr) *zero_points = found.zero_point.data();
  if (axis != nullptr) *axis = found.axis.value_or(-1);
  return found.scale.size();
}
