#include <algorithm>

#include "runtime/backends/cpu/steps/axes.h"
#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/backends/cpu/steps/walk.h"

namespace plumb::cpu {
namespace {

std::optional<Arithmetic> arithmetic_of(const Lowering& plan, const Node& node) {
  const auto* binary = node.op.as<Binary>();
  if (binary == nullptr || !plan.computes_in_floats(node)) return std::nullopt;
  switch (binary->kind) {
    case BinaryKind::Add: return Arithmetic::Add;
    case BinaryKind::Sub: return Arithmetic::Sub;
    case BinaryKind::Mul: return Arithmetic::Mul;
    case BinaryKind::Div: return Arithmetic::Div;
    case BinaryKind::Min: return Arithmetic::Min;
    case BinaryKind::Max: return Arithmetic::Max;
    case BinaryKind::PRelu: return Arithmetic::PRelu;
    default: return std::nullopt;
  }
}

/// One operation of a chain. Its operands are positions in the walk, where 0 is the result so far.
struct Link {
  std::optional<Arithmetic> arithmetic;
  Activation activation;
  size_t left = 0;
  size_t right = 0;
};

/// Runs all the links on one block before the next, so that what passes between them stays in the L1 cache.
template <class T>
struct Chain {
  Walk walk;
  std::vector<Ref> starts;
  std::vector<Link> links;
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(walk.blocks(), tasks, [&](Span blocks, float*) {
      for (int64_t index = blocks.first; index < blocks.end; ++index) run_block(context, walk.block(index));
    });
  }

  void run_block(const RunContext& context, const Walk::Block& block) const {
    const auto rows = [&](size_t view) {
      return BroadcastRowsOf<T>{context.at<T>(starts[view]) + walk.offset(view, block), walk.row_stride(view),
                                walk.column_stride(view) == 0};
    };
    const RowsOf<T> out{context.at<T>(starts[0]) + walk.offset(0, block), walk.row_stride(0)};
    for (const Link& link : links) {
      const BroadcastRowsOf<T> left = rows(link.left);
      if (link.arithmetic) {
        context.kernels.of<T>().arithmetic(*link.arithmetic, left, rows(link.right), out, block.extent);
      } else {
        context.kernels.of<T>().activate(link.activation, {left.data, left.stride}, out, block.extent);
      }
    }
  }
};

/// An operand in the result's shape and order, whose innermost axis is contiguous or, if allowed, broadcast.
View align(Lowering& plan, const View& operand, const Shape& shape, const Ints& order, bool may_broadcast) {
  const View spread = operand.broadcast(shape).permuted(order);
  if (spread.fits(Fit::Inner) || (may_broadcast && spread.strides.back() == 0)) return spread;
  if (!may_broadcast) return plan.fitted(spread, Fit::Inner);
  Shape own = operand.shape;
  own.insert(own.begin(), shape.size() - own.size(), 1);
  return plan.fitted(operand.broadcast(own).permuted(order), Fit::Inner).broadcast(spread.shape);
}

}  // namespace

bool lower_elementwise(Lowering& plan, const Node& node) {
  constexpr size_t longest_chain = 16;
  constexpr int64_t block_size = 2048;
  if (!activation_of(plan, &node) && !arithmetic_of(plan, node)) return false;

  const Shape& shape = plan.shape(node.outputs[0]);
  std::vector<View> operands;
  std::vector<Link> links;
  ValueId result = no_value;
  double cycles = 0;
  for (const Node* next = &node; next != nullptr && links.size() < longest_chain; next = plan.sole_consumer(result)) {
    Link link{arithmetic_of(plan, *next)};
    const std::optional<Activation> activation = activation_of(plan, next);
    const auto is_known = [&](ValueId input) { return input == result || plan.is_ready(input); };
    if ((!link.arithmetic && !activation) || plan.shape(next->outputs[0]) != shape ||
        !std::all_of(next->inputs.begin(), next->inputs.end(), is_known)) {
      break;
    }
    const auto position = [&](ValueId input) -> size_t {
      if (input == result) return 0;
      operands.push_back(plan.view(input));
      return operands.size();
    };
    link.activation = activation.value_or(Activation{});
    link.left = position(next->inputs[0]);
    if (link.arithmetic) link.right = position(next->inputs[1]);
    links.push_back(link);
    cycles += plan.costs().arithmetic + cycles_per_element(plan, link.activation);
    if (next != &node) plan.absorb(*next);
    result = next->outputs[0];
  }

  const Ints order = leading_order(operands, shape);
  std::vector<View> views = {plan.result(result, Fit::Inner, order)};
  for (size_t i = 0; i < operands.size(); ++i) {
    views.push_back(align(plan, operands[i], shape, order, i > 0 || links[0].arithmetic.has_value()));
  }
  std::vector<Ref> starts(views.size());
  std::transform(views.begin(), views.end(), starts.begin(), [](const View& view) { return view.start; });
  plan.describe("elementwise");
  plan.with_floats([&]<class T>() {
    plan.emit(Chain<T>{Walk(views, block_size), std::move(starts), std::move(links),
                       plan.threads_for(views[0].size(), cycles)});
  });
  return true;
}

}  // namespace plumb::cpu
