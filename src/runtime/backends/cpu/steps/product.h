#pragma once

#include <vector>

#include "runtime/backends/cpu/steps/epilogue.h"

// The driver of matrix products, for every kind of numbers: it finds the rows, cuts the work into blocks that suit the
// caches, and shares them between threads. A `ProductKernel` does the arithmetic.
namespace plumb::cpu {

struct Product;

/// Where one of several products lies, in elements from the starts.
struct ProductItem {
  int64_t in = 0;
  int64_t panels = 0;
  int64_t bias = 0;
  int64_t out = 0;
  int64_t residual = 0;
  int64_t scale = 0;
};

/// One block of one product. `out` starts at its first row and column; so does `in`, which replaces the input if set.
struct ProductPart {
  const ProductItem& item;
  Span rows;
  Span columns;  ///< They start at a panel.
  AnyRows out;
  float* scratch = nullptr;
  AnyRows in;
};

struct ProductKernel {
  std::function<void(const RunContext&, const Product&, const ProductPart&)> multiply;
  double multiply_add_cycles = 0;
  int64_t element_size = sizeof(float);  ///< Of an input and of a weight, as they are multiplied.
  int64_t row_unit = 1;                  ///< Blocks of a multiple of this many rows make whole tiles.
  int64_t run = 0;                       ///< The elements in a segment of a row, if the packing has fixed that.
  int64_t scratch_per_row = 0;           ///< In floats, for a kernel that changes the rows before it multiplies them.
  const char* prefix = "";               ///< Of the step's name.
  int64_t most_rows = 0;                 ///< In a block, if the caches do not decide that.
  /// Threads that get so many rows each divide the rows, however large the weights are.
  int64_t rows_worth_a_thread = INT32_MAX;
};

/// A scale, a shift and an activation per input channel, applied to each block of rows just before it is multiplied.
struct Prologue {
  Ref scale;
  Ref shift;
  Activation activation;
};

/// Matrix products of one size, as a MatMul or a convolution needs them.
struct Product {
  ProductKernel kernel;
  Ref in;
  GemmInput rows;  ///< Without its addresses.
  Ints segment_offsets = {0};
  RowsRef out;
  Extent extent;
  std::vector<ProductItem> items = {{}};

  // For the kernels of floats.
  Prologue prologue;
  Ref panels;
  Ref bias;
  // For any result of floats.
  RowsRef residual;
  bool residual_last = false;
  Activation activation;

  void set_epilogue(Lowering& plan, const Epilogue& epilogue, const Ints& order);

  int64_t depth() const { return rows.depth * std::ssize(segment_offsets); }
  int64_t weight_bytes() const { return depth() * extent.columns * kernel.element_size; }
  double cycles(const Lowering& plan) const;
  void run(const RunContext& context, const ProductPart& part) const { kernel.multiply(context, *this, part); }
};

/// An empty product of the current step's floats.
Product float_product(const Lowering& plan);

/// Whether a result is so narrow that `Kernels::dots` is quicker. Each `run` elements of a row are adjacent.
bool dots_pay(const Kernels& kernels, Extent extent, int64_t depth, int64_t run);

void emit_product(Lowering& plan, Product product);

}  // namespace plumb::cpu
