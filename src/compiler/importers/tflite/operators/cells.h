#pragma once

#include <functional>

#include "compiler/importers/tflite/tflite_node.h"

// What the recurrent operators share.
namespace plumb::tflite {

/// Brings a value that was made outside a step into it.
using Capture = std::function<Expr(Expr outer)>;
/// Maps one slice of the sequence and the states to the next states, of which the first is the step's output.
using Step = std::function<Exprs(const Capture& capture, Expr slice, const Exprs& states)>;

struct Scanned {
  Expr outputs;  ///< [T, B, units]
  Exprs states;
};

/// Steps along the first axis of `sequence`.
Scanned scan(Expr sequence, const Exprs& states, const Step& step);

/// Where one direction of an LSTM has its operands among the operator's inputs.
struct LstmOperands {
  /// The gates, in the order of their operands.
  enum Gate { Input, Forget, Cell, Output };

  size_t first = 1;
  size_t states = 18;
  bool may_normalize = true;

  size_t input_weights(int gate) const { return first + gate; }
  size_t recurrent_weights(int gate) const { return first + 4 + gate; }
  /// The cell gate has none.
  size_t peephole(int gate) const { return first + 8 + (gate == Output ? Cell : gate); }
  size_t bias(int gate) const { return first + 11 + gate; }
  size_t projection() const { return first + 15; }
  size_t projection_bias() const { return first + 16; }
  size_t normalization(int gate) const { return states + 2 + gate; }

  /// An LSTM that couples its input gate to its forget gate has no weights for it.
  int first_gate(const TfliteNode& node) const { return node.has(input_weights(Input)) ? Input : Forget; }
  bool has_peephole(const TfliteNode& node, int gate) const { return gate != Cell && node.has(peephole(gate)); }
  bool normalizes(const TfliteNode& node) const { return may_normalize && node.has(normalization(Forget)); }
};

/// The options that all three LSTM operators begin with.
enum LstmOption { LstmActivation, CellClip, ProjectionClip };

/// An LSTM of int8 values with an int16 cell, on `x` [T, B, I].
Scanned integer_lstm(const TfliteNode& node, const LstmOperands& at, Expr x);
Expr integer_svdf(const TfliteNode& node, int64_t rank);

/// An SVDF's memory, [B, filters, length], after `newest` [B, filters] has pushed the oldest entries out.
Expr remember(const TfliteNode& node, Expr newest);
/// Sums the weighted memory of each `rank` filters.
Expr sum_filters(Expr weighted, int64_t rank);

}  // namespace plumb::tflite
