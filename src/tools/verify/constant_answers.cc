#include "tools/verify/constant_answers.h"

#include <algorithm>
#include <random>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "tools/verify/diagnosis/piece.h"

namespace plumb {

ConstantAnswers::ConstantAnswers(const Truth& truth) {
  const ValueIds& outputs = truth.graph().outputs();
  for (const bool shuffles : {false, true}) {
    std::vector<Tensor> answer = unless_refused([&] {
      Piece piece(truth.replay(outputs, {}), outputs);
      bool changed = false;
      for (Tensor& input : piece.inputs) {
        // Wider integers are indices and sizes.
        if (input.size() < 2 || !(is_float(input.dtype()) || size_of(input.dtype()) == 1)) continue;
        Values values = shuffles ? to_doubles(input) : Values(input.size());
        std::shuffle(values.begin(), values.end(), std::mt19937());
        input = convert(Tensor::from(input.shape(), values), input.dtype());
        changed = true;
      }
      return changed ? piece.run() : std::vector<Tensor>();
    });
    if (!answer.empty()) answers_.push_back(std::move(answer));
  }
}

double ConstantAnswers::signal_of(size_t output, const Values& values) const {
  const double whole = gap_between(values, values).signal;
  double signal = whole;
  for (const std::vector<Tensor>& answer : answers_) {
    // Shuffling changes nothing for a model that only sums its input.
    const double difference =
        answer[output].size() == std::ssize(values) ? gap_between(to_doubles(answer[output]), values).rms : whole;
    if (difference > 1e-4 * whole) signal = std::min(signal, difference);
  }
  return std::max(signal, whole / 10);
}

}  // namespace plumb
