#include "compiler/importers/onnx/element_type.h"

#include "runtime/core/check.h"

namespace plumb::onnx {

ElementType element_type(int64_t code) {
  static constexpr ElementType types[] = {
      {"undefined"},
      {"float32", DType::Float32},
      {"uint8", DType::UInt8},
      {"int8", DType::Int8},
      {"uint16", DType::UInt16},
      {"int16", DType::Int16},
      {"int32", DType::Int32},
      {"int64", DType::Int64},
      {"string"},
      {"bool", DType::Bool},
      {"float16", DType::Float16},
      {"float64", DType::Float64},
      {"uint32", DType::UInt32},
      {"uint64", DType::UInt64},
      {"complex64"},
      {"complex128"},
      {"bfloat16", DType::BFloat16},
      {"float8e4m3fn"},
      {"float8e4m3fnuz"},
      {"float8e5m2"},
      {"float8e5m2fnuz"},
      {"uint4", DType::UInt8, 4},
      {"int4", DType::Int8, 4},
      {"float4e2m1"},
      {"float8e8m0"},
      {"uint2", DType::UInt8, 2},
      {"int2", DType::Int8, 2},
      {"float6e2m3"},
      {"float6e3m2"},
  };
  return 0 <= code && code < std::ssize(types) ? types[code] : ElementType{"unknown"};
}

DType native_dtype(int64_t code) {
  const ElementType type = element_type(code);
  if (!type.dtype || type.narrow_bits > 0) fail(ErrorCode::Unsupported, "{} tensors are not supported", type.name);
  return *type.dtype;
}

}  // namespace plumb::onnx
