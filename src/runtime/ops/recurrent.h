#pragma once

#include <vector>

#include "runtime/ops/elementwise.h"

namespace plumb {

/// Gates are stacked as in ONNX: input, output, forget, cell for an LSTM; update, reset, hidden for a GRU.
enum class CellKind { Rnn, Gru, Lstm };
std::span<const std::string_view> enum_names(CellKind);

/// One direction of a recurrent layer, with G gates of H units:
/// (x [T, B, I], w [I, G * H], r [H, G * H], input bias [G * H]?, recurrent bias [G * H]?, lengths [B]?,
///  initial h [B, H]?, initial c [B, H]?, peepholes [3 * H]?) -> (y [T, B, H], last h [B, H], and an LSTM's last c).
/// Steps past a sequence's length give zeros and leave its state alone; in reverse it starts at its own last step.
struct Recurrent {
  static constexpr std::string_view name = "Recurrent";
  enum Input { X, W, R, InputBias, RecurrentBias, Lengths, InitialHidden, InitialCell, Peepholes };

  CellKind cell = CellKind::Lstm;
  bool reverse = false;
  Unary gate_activation{UnaryKind::Sigmoid};    ///< Not used by a plain RNN.
  Unary candidate_activation{UnaryKind::Tanh};  ///< A plain RNN's only activation.
  Unary output_activation{UnaryKind::Tanh};     ///< Applied to an LSTM's cell state.
  double clip = 0;                              ///< If positive, bounds the input of each gate and candidate.
  bool linear_before_reset = false;             ///< GRU: the reset gate scales h @ r + bias instead of h.
  bool couple_input_forget = false;             ///< LSTM: forget = 1 - input.

  int64_t gates() const { return cell == CellKind::Lstm ? 4 : cell == CellKind::Gru ? 3 : 1; }

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
