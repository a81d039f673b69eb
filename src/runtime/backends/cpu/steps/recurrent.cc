#include "runtime/ops/recurrent.h"

#include <algorithm>

#include "runtime/backends/cpu/generic/convert.h"
#include "runtime/backends/cpu/steps/copy.h"
#include "runtime/backends/cpu/steps/product.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"

namespace plumb::cpu {
namespace {

/// Elementwise work on rows of one length.
struct RowMath {
  const Kernels& kernels;
  int64_t length;

  void combine(Arithmetic kind, const float* a, const float* b, float* out, int64_t rows = 1) const {
    kernels.arithmetic(kind, {a}, {b}, {out}, {1, rows * length});
  }
  void apply(Activation activation, const float* in, float* out, int64_t rows = 1) const {
    kernels.activate(activation, {in}, {out}, {1, rows * length});
  }
};

/// The steps through time. The inputs' share of every gate has been computed beforehand, as one large product.
/// In fp16 only the products and `y` are: a cell that sums many small steps needs float32.
struct Recurrence {
  const Node* node;
  const Recurrent* op;
  int64_t steps;
  int64_t batch;
  int64_t units;
  Activation gate;
  Activation candidate;
  Activation output;
  Ref from_inputs;    ///< [T, B, gates * H]
  Ref from_state;     ///< [B, gates * H]
  Ref spare;          ///< [B, H]
  Ref half_state;     ///< [B, H], in fp16 only
  Ref half_products;  ///< [B, gates * H], likewise
  Ref panels;
  Ref candidate_panels;  ///< For a GRU that resets its state before the product.
  Ref bias;
  Ref peepholes;
  Ref given_lengths;
  DType length_type;
  Ref lengths;
  View y;
  Ref hidden;
  Ref cell;
  int tasks;

  int64_t width() const { return op->gates() * units; }

  template <class T>
  void run(const RunContext& context) const {
    const int64_t* length = read_lengths(context);
    const RowMath math{context.kernels, units};
    for (int64_t turn = 0; turn < steps; ++turn) {
      const int64_t time = op->reverse ? steps - 1 - turn : turn;
      const auto inputs = [&](int64_t b) { return context.at(from_inputs) + (time * batch + b) * width(); };
      const auto state = [&](int64_t b) { return context.at(from_state) + b * width(); };
      if (candidate_panels) {
        multiply<T>(context, hidden, panels, {0, 2 * units}, turn);
        for (int64_t b = 0; b < batch; ++b) {
          open_gru_gates(math, inputs(b), state(b));
          math.combine(Arithmetic::Mul, inputs(b) + units, context.at(hidden) + b * units,
                       context.at(spare) + b * units);
        }
        multiply<T>(context, spare, candidate_panels, {2 * units, width()}, turn);
      } else {
        multiply<T>(context, hidden, panels, {0, width()}, turn);
      }
      for (int64_t b = 0; b < batch; ++b) {
        T* result = context.at<T>(y.start) + time * y.strides[0] + b * y.strides[1];
        float* h = context.at(hidden) + b * units;
        if (time >= length[b]) {
          std::fill_n(result, units, T{});
          continue;
        }
        if (op->cell == CellKind::Gru) {
          update_gru(math, inputs(b), state(b), h);
        } else {
          math.combine(Arithmetic::Add, inputs(b), state(b), state(b), op->gates());
          op->cell == CellKind::Rnn
              ? squash(math, candidate, state(b), h)
              : update_lstm(math, state(b), context.at(peepholes), context.at(cell) + b * units, h);
        }
        convert_run(context.kernels, DType::Float32, h, y.dtype, result, units);
      }
    }
  }

  const int64_t* read_lengths(const RunContext& context) const;

  /// Every other turn goes through the weights backwards, so that those read last are still in the cache.
  template <class T>
  void multiply(const RunContext& context, Ref state, Ref weights, Span columns, int64_t turn) const {
    constexpr bool in_fp16 = !std::is_same_v<T, float>;
    if (in_fp16)
      convert_run(context.kernels, DType::Float32, context.at(state), y.dtype, context.at<T>(half_state),
                  batch * units);
    const int64_t block_columns = 256 / sizeof(T);
    const int64_t blocks = std::max<int64_t>(tasks, ceil_div(columns.size(), block_columns));
    context.parallel_spans(blocks, tasks, [&](Span mine, float*) {
      for (int64_t i = 0; i < mine.size(); ++i) {
        const Span part =
            part_of(columns.size(), turn % 2 == 0 ? mine.first + i : mine.end - 1 - i, blocks, panel_columns);
        const int64_t first = columns.first + part.first;
        T* products = context.at<T>(in_fp16 ? half_products : from_state) + first;
        context.kernels.of<T>().gemm({.in = {context.at<T>(in_fp16 ? half_state : state), units, units},
                                      .panels = context.at<T>(weights) + part.first * units,
                                      .panel_stride = units * panel_columns,
                                      .out = {products, width()},
                                      .extent = {batch, part.size()},
                                      .bias = context.at<T>(bias, first)});
        for (int64_t b = 0; in_fp16 && b < batch; ++b) {
          convert_run(context.kernels, y.dtype, products + b * width(), DType::Float32,
                      context.at(from_state) + b * width() + first, part.size());
        }
      }
    });
  }

  void squash(const RowMath& math, Activation activation, float* in, float* out, int64_t rows = 1) const {
    const auto bound = static_cast<float>(op->clip);
    if (bound > 0) math.apply({Function::Clip, -bound, bound}, in, in, rows);
    math.apply(activation, in, out, rows);
  }

  void open_gru_gates(const RowMath& math, float* gates, const float* state) const {
    math.combine(Arithmetic::Add, gates, state, gates, 2);
    squash(math, gate, gates, gates, 2);
  }

  void update_gru(const RowMath& math, float* gates, float* state, float* h) const {
    float* fresh = state + 2 * units;
    if (op->linear_before_reset) {
      open_gru_gates(math, gates, state);
      math.combine(Arithmetic::Mul, fresh, gates + units, fresh);
    }
    math.combine(Arithmetic::Add, fresh, gates + 2 * units, fresh);
    squash(math, candidate, fresh, fresh);
    math.combine(Arithmetic::Sub, h, fresh, h);
    math.combine(Arithmetic::Mul, h, gates, h);
    math.combine(Arithmetic::Add, h, fresh, h);
  }

  void update_lstm(const RowMath& math, float* gates, const float* peephole, float* c, float* h) const {
    float* input = gates;
    float* out = gates + units;
    float* forget = gates + 2 * units;
    float* fresh = gates + 3 * units;
    // The old h is spent, so it serves as scratch.
    const auto open = [&](float* which) {
      math.combine(Arithmetic::Mul, peephole + (which - gates), c, h);
      math.combine(Arithmetic::Add, which, h, which);
      squash(math, gate, which, which);
    };
    if (peephole != nullptr) {
      open(input);
      open(forget);
    } else {
      squash(math, gate, gates, gates, 3);
    }
    if (op->couple_input_forget)
      std::transform(input, input + units, forget, [](float open_by) { return 1 - open_by; });
    squash(math, candidate, fresh, fresh);
    math.combine(Arithmetic::Mul, fresh, input, fresh);
    math.combine(Arithmetic::Mul, c, forget, c);
    math.combine(Arithmetic::Add, c, fresh, c);
    if (peephole != nullptr) open(out);
    math.apply(output, c, h);
    math.combine(Arithmetic::Mul, h, out, h);
  }
};

const int64_t* Recurrence::read_lengths(const RunContext& context) const {
  auto* length = context.at<int64_t>(lengths);
  std::fill_n(length, batch, steps);
  if (given_lengths) convert_elements(length_type, context.at<std::byte>(given_lengths), DType::Int64, length, batch);
  for (int64_t b = 0; b < batch; ++b) {
    if (length[b] >= 0 && length[b] <= steps) continue;
    fail(ErrorCode::InvalidArgument, "{}: a sequence has length {}, but there are {} steps",
         describe_node(node->op, node->origin), length[b], steps);
  }
  return length;
}

Ref emit_input_product(Lowering& plan, const Node& node, int64_t width) {
  const View x = plan.fitted(plan.view(node.inputs[Recurrent::X]), Fit::Rows);
  Product product = float_product(plan);
  product.in = x.start;
  product.rows = {.stride = x.row_stride(), .depth = x.columns()};
  product.panels = matrix_panels(plan, node.inputs[Recurrent::W]);
  product.bias = plan.dense(node.input(Recurrent::InputBias));
  product.extent = {x.rows(), width};
  const View result = plan.temporary(x.dtype, {x.rows(), width});
  product.out = RowsRef(result);
  emit_product(plan, std::move(product));
  if (x.dtype == DType::Float32) return result.start;
  const View widened = plan.temporary(DType::Float32, result.shape);
  plan.copy(result, widened);
  return widened.start;
}

Ref emit_initial_state(Lowering& plan, ValueId initial, ValueId last) {
  const View state = plan.result(last, Fit::Dense);
  emit_copy(plan, (initial == no_value ? plan.hold(Tensor::scalar(0.0F)) : plan.view(initial)).broadcast(state.shape),
            state);
  return state.start;
}

}  // namespace

bool lower_recurrent(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<Recurrent>();
  if (!plan.computes_in_floats(node) || element_count(plan.shape(node.inputs[0])) == 0) return false;
  const std::optional<Activation> gate = as_activation(op->gate_activation);
  const std::optional<Activation> candidate = as_activation(op->candidate_activation);
  const std::optional<Activation> output = as_activation(op->output_activation);
  if (!gate || !candidate || !output) return false;

  const View y = plan.result(node.outputs[0], Fit::Inner);
  Recurrence job{&node, op, y.shape[0], y.shape[1], y.shape[2], *gate, *candidate, *output};
  const auto work = static_cast<double>(job.units * job.width());
  plan.describe("recurrent");
  job.y = y;
  job.from_inputs = emit_input_product(plan, node, job.width());
  job.from_state = plan.temporary(DType::Float32, {job.batch, job.width()}).start;
  if (y.dtype == DType::Float16) {
    job.half_state = plan.temporary(y.dtype, {job.batch, job.units}).start;
    job.half_products = plan.temporary(y.dtype, {job.batch, job.width()}).start;
  }
  const ValueId weights = node.inputs[Recurrent::R];
  job.panels = matrix_panels(plan, weights);
  if (op->cell == CellKind::Gru && !op->linear_before_reset) {
    job.spare = plan.temporary(DType::Float32, {job.batch, job.units}).start;
    job.candidate_panels = arranged_panels(plan, weights, "last third's panels", 0, [&](const View& plain) {
      return plain.sliced(1, 2 * job.units, job.units);
    });
  }
  job.bias = plan.dense(node.input(Recurrent::RecurrentBias));
  job.peepholes = plan.dense(node.input(Recurrent::Peepholes));
  job.given_lengths = plan.dense(node.input(Recurrent::Lengths));
  if (job.given_lengths) job.length_type = plan.graph().type(node.inputs[Recurrent::Lengths]).dtype;
  job.lengths = plan.temporary(DType::Int64, {job.batch}).start;
  job.hidden = emit_initial_state(plan, node.input(Recurrent::InitialHidden), node.outputs[1]);
  if (op->cell == CellKind::Lstm)
    job.cell = emit_initial_state(plan, node.input(Recurrent::InitialCell), node.outputs[2]);
  job.tasks = plan.threads_for(work * std::max(2.0, static_cast<double>(job.batch)) * multiply_add_cycles(plan));
  plan.with_floats(
      [&]<class T>() { plan.emit([job = std::move(job)](const RunContext& context) { job.run<T>(context); }); });
  return true;
}

}  // namespace plumb::cpu
