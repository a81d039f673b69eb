#pragma once

#include <vector>

#include "runtime/backends/cpu/steps/epilogue.h"

namespace plumb::cpu {

/// A scale, a shift and an activation per input channel, applied to each block of rows just before it is multiplied.
struct Prologue {
  Ref scale;
  Ref shift;
  Activation activation;
};

/// Matrix products of one size, as a MatMul or a convolution needs them.
struct Product {
  /// Where one of the products lies, in elements from the starts.
  struct Item {
    int64_t in = 0;
    int64_t panels = 0;
    int64_t bias = 0;
    int64_t out = 0;
    int64_t residual = 0;
    int64_t scale = 0;
  };

  Ref in;
  GemmInput rows;  ///< Without its addresses.
  Ints segment_offsets = {0};
  Prologue prologue;
  Ref panels;
  Ref bias;
  RowsRef residual;
  bool residual_last = false;
  Activation activation;
  RowsRef out;
  Extent extent;
  std::vector<Item> items = {{}};

  void set_epilogue(Lowering& plan, const Epilogue& epilogue, const Ints& order);

  int64_t depth() const { return rows.depth * std::ssize(segment_offsets); }
  double cycles(const Kernels& kernels) const;
  /// The scratch that `run` needs for this many rows.
  int64_t scratch_size(int64_t row_count) const { return prologue.scale ? row_count * depth() : 0; }

  /// Computes a part of one product. `to` starts at that part's first row and column; so does `from`, which replaces
  /// the input if given. `columns` start at a panel.
  void run(const RunContext& context, const Item& item, Span row_span, Span columns, Rows to, float* scratch,
           ConstRows from = {}) const;
};

/// Whether a result is so narrow that `Kernels::dots` is quicker. Each `run` elements of a row are adjacent.
bool dots_pay(const Kernels& kernels, Extent extent, int64_t depth, int64_t run);

/// Cuts the products into blocks that suit the caches, and shares them between threads.
void emit_product(Lowering& plan, Product product);

}  // namespace plumb::cpu
