#pragma once

#include <vector>

#include "plumb/session.h"
#include "runtime/graph/constant.h"

// Rounding that knows a layer's inputs. Each weight's error is made up for by the weights after it, as far as their
// inputs move together with its own. This is the method of GPTQ (Frantar et al., 2022).

namespace plumb::compress {

/// a^T @ b, on the CPU backend.
class Multiplier {
 public:
  Multiplier();
  Tensor operator()(const Tensor& a, const Tensor& b) { return session_.run({a, b}).front(); }

 private:
  Session session_;
};

/// The sums of the products of a layer's inputs, in pairs. Those that lie far apart are taken as unrelated, so that
/// time and memory grow no faster than the layer.
class InputMoments {
 public:
  /// `rows` is float32 [..., depth].
  void add(const Tensor& rows, Multiplier& multiply);
  /// Squares along the diagonal of the whole.
  const std::vector<Tensor>& parts() const { return parts_; }

 private:
  std::vector<Tensor> parts_;
};

struct Rounded {
  ConstantPtr constant;
  double noise = 0;  ///< The power of the error in the layer's results, as a share of theirs.
};

/// Rounds float32 [depth, outputs] to 4 bits.
Rounded rounded_with_feedback(const Tensor& weights, const InputMoments& moments, Multiplier& multiply);

}  // namespace plumb::compress
