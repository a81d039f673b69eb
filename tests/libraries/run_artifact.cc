// run_artifact MODEL.plumb [fp16]: runs an artifact as a device does, with the runtime library alone.

#include "tensor_stream.h"

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: run_artifact MODEL.plumb [fp16] <inputs >outputs");
  const plumb::Model model = plumb::Model::open(argv[1]);
  const plumb::Precision precision = argc > 2 ? plumb::Precision::Float16 : plumb::Precision::Float32;
  const std::vector<plumb::Tensor> outputs =
      plumb::Session(model, {.precision = precision}).run_named(plumb::test::read_inputs());
  for (size_t i = 0; i < outputs.size(); ++i) plumb::test::write_output(model.signature().outputs[i].name, outputs[i]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
