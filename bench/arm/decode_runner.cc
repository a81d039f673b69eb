// bench_arm_decode MODEL.plumb <inputs >outputs: feeds the input "tokens" to a language model on one thread, the last
// two singly. The last is between the marks that count_loops.cc looks for, and the output is its "logits".

#include <unistd.h>

#include "../../tests/libraries/tensor_stream.h"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: bench_arm_decode MODEL.plumb <in >out");
  plumb::Generator generator(plumb::Model::open(argv[1]), {.threads = 1});
  const plumb::Tensor given = plumb::test::read_inputs().at("tokens");
  const std::span<const int64_t> tokens = given.values<int64_t>();
  if (tokens.size() < 3) throw std::invalid_argument("it takes three tokens or more");
  generator.feed(tokens.first(tokens.size() - 2));
  generator.feed(tokens.last(2).first(1));
  static_cast<void>(getppid());
  const std::span<const float> logits = generator.feed(tokens.last(1));
  static_cast<void>(getppid());
  plumb::test::write_output("logits",
                            plumb::Tensor::from({std::ssize(logits)}, std::vector(logits.begin(), logits.end())));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
