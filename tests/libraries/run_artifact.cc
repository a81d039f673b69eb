// run_artifact MODEL.plumb: runs an artifact as a device does, with the runtime library alone.
// Inputs come from stdin and outputs go to stdout, each as a line "NAME_BYTES DTYPE RANK EXTENT...", then the name and
// the elements.

#include <iostream>

#include "plumb/plumb.h"

namespace {

plumb::DType dtype_named(const std::string& name) {
  auto dtype = plumb::DType::Float32;
  while (dtype != plumb::DType::Bool && name_of(dtype) != name) dtype = plumb::DType(static_cast<int>(dtype) + 1);
  return dtype;
}

plumb::NamedTensors read_inputs() {
  plumb::NamedTensors inputs;
  size_t name_bytes = 0;
  std::string dtype;
  size_t rank = 0;
  while (std::cin >> name_bytes >> dtype >> rank) {
    plumb::Shape shape(rank);
    for (int64_t& extent : shape) std::cin >> extent;
    std::string name(name_bytes, ' ');
    std::cin.ignore().read(name.data(), std::ssize(name));
    plumb::Tensor& tensor = inputs[name] = plumb::Tensor::uninitialized(dtype_named(dtype), shape);
    std::cin.read(reinterpret_cast<char*>(tensor.bytes()), static_cast<std::streamsize>(tensor.byte_size()));
  }
  return inputs;
}

void write_output(const std::string& name, const plumb::Tensor& tensor) {
  std::cout << name.size() << ' ' << name_of(tensor.dtype()) << ' ' << tensor.rank();
  for (const int64_t extent : tensor.shape()) std::cout << ' ' << extent;
  std::cout << '\n' << name << std::string_view(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: run_artifact MODEL.plumb <inputs >outputs");
  const plumb::Model model = plumb::Model::open(argv[1]);
  const std::vector<plumb::Tensor> outputs = plumb::Session(model).run_named(read_inputs());
  for (size_t i = 0; i < outputs.size(); ++i) write_output(model.signature().outputs[i].name, outputs[i]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
