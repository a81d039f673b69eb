// Inputs come from stdin and outputs go to stdout, each as a line "NAME_BYTES DTYPE RANK EXTENT...", then the name and
// the elements.

#pragma once

#include <iostream>

#include "plumb/plumb.h"

namespace plumb::test {

inline DType dtype_named(const std::string& name) {
  auto dtype = DType::Float32;
  while (dtype != DType::Bool && name_of(dtype) != name) dtype = DType(static_cast<int>(dtype) + 1);
  return dtype;
}

inline NamedTensors read_inputs() {
  NamedTensors inputs;
  size_t name_bytes = 0;
  std::string dtype;
  size_t rank = 0;
  while (std::cin >> name_bytes >> dtype >> rank) {
    Shape shape(rank);
    for (int64_t& extent : shape) std::cin >> extent;
    std::string name(name_bytes, ' ');
    std::cin.ignore().read(name.data(), std::ssize(name));
    Tensor& tensor = inputs[name] = Tensor::uninitialized(dtype_named(dtype), shape);
    std::cin.read(reinterpret_cast<char*>(tensor.bytes()), static_cast<std::streamsize>(tensor.byte_size()));
  }
  return inputs;
}

inline void write_output(const std::string& name, const Tensor& tensor) {
  std::cout << name.size() << ' ' << name_of(tensor.dtype()) << ' ' << tensor.rank();
  for (const int64_t extent : tensor.shape()) std::cout << ' ' << extent;
  std::cout << '\n' << name << std::string_view(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
}

}  // namespace plumb::test
