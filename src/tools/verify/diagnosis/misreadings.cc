#include "tools/verify/diagnosis/misreadings.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/resize.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {
namespace {

Tensor permuted(const Tensor& tensor, const Ints& order) { return to_source_layout(tensor, {"", order}); }

/// The same amounts of padding, with some moved to the other side: along all axes, or along one.
std::vector<std::pair<Ints, Ints>> moved_paddings(const Ints& begin, const Ints& end) {
  std::vector<std::pair<Ints, Ints>> found;
  const auto add = [&](const auto& shift_of) {
    std::pair moved(begin, end);
    for (size_t axis = 0; axis < begin.size(); ++axis) {
      const int64_t shift =
          begin[axis] < 0 || end[axis] < 0 ? 0 : std::clamp<int64_t>(shift_of(axis), -end[axis], begin[axis]);
      moved.first[axis] -= shift;
      moved.second[axis] += shift;
    }
    if (moved.first != begin && std::ranges::find(found, moved) == found.end()) found.push_back(moved);
  };
  for (const int64_t shift : {1, -1, 1000, -1000}) add([=](size_t) { return shift; });
  for (size_t only = 0; only < begin.size(); ++only) {
    for (const int64_t shift : {1, -1}) add([=](size_t axis) { return axis == only ? shift : 0; });
  }
  return found;
}

class Lister {
 public:
  Lister(const Truth& truth, NodeId id) : truth_(truth), id_(id), node_(truth.graph().node(id)) {}

  void list() {
    const Op& op = node_.op;
    if (const auto* conv = op.as<Conv>()) of_convolution(*conv);
    if (op.as<ConvTranspose>() != nullptr) of_filter();
    if (op.as<MatMul>() != nullptr) of_matrix();
    if (const auto* pool = op.as<Pool>()) of_pool(*pool);
    if (const auto* pad = op.as<Pad>()) of_pad(*pad);
    if (const auto* resize = op.as<Resize>()) of_resize(*resize);
    if (const auto* unary = op.as<Unary>()) of_unary(*unary);
    if (const auto* binary = op.as<Binary>()) of_binary(*binary);
    if (const auto* softmax = op.as<Softmax>()) of_softmax(*softmax);
  }

  std::vector<Misreading> found;

 private:
  Tensor operand(size_t position) const { return truth_.tensor(node_.inputs[position]); }
  bool is_stored(size_t position) const { return truth_.graph().constant(node_.input(position)) != nullptr; }

  void add(const char* name, const std::string& how, const char* fix, std::optional<Op> op,
           std::map<size_t, Tensor> operands = {}) {
    found.push_back({{id_, std::move(op), std::move(operands)},
                     {"operator", format("{} was run {}", describe_with_attributes(node_), how), fix, name}});
  }

  void add_padding(const std::pair<Ints, Ints>& moved, const Ints& begin, const Ints& end, Op op,
                   std::map<size_t, Tensor> operands = {}) {
    add("padding_side",
        format("with its padding on the wrong side: {} before and {} after, instead of {} and {}", moved.first,
               moved.second, begin, end),
        "give the converter explicit padding, or put a Pad node before the layer: SAME padding differs between "
        "frameworks",
        std::move(op), std::move(operands));
  }

  template <class Windowed>
  void of_window(const Windowed& op, const Shape& kernel) {
    Windowed spelled = op;
    Window& window = spelled.window;
    window.padding = Padding::Explicit;
    window.pads_begin = window.pads_end = {};
    for (const WindowAxis& axis : op.window.resolve(spatial_extents(operand(0).shape(), op.layout), kernel)) {
      window.pads_begin.push_back(axis.pad_begin);
      window.pads_end.push_back(axis.pad_end);
    }
    for (const auto& moved : moved_paddings(window.pads_begin, window.pads_end)) {
      Windowed other = spelled;
      std::tie(other.window.pads_begin, other.window.pads_end) = moved;
      add_padding(moved, window.pads_begin, window.pads_end, other);
    }
    if (std::ranges::max(window.dilations) == 1) return;
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      const int64_t shorter = (kernel[axis] - 1) * (std::exchange(window.dilations[axis], 1) - 1);
      window.pads_begin[axis] = std::max<int64_t>(window.pads_begin[axis] - shorter / 2, 0);
      window.pads_end[axis] = std::max<int64_t>(window.pads_end[axis] - (shorter + 1) / 2, 0);
    }
    add("dilation", "without its dilation", "run this layer on the CPU, or write it with SpaceToDepth", spelled);
  }

  void add_weights(const std::string& how, const Tensor& misread) {
    const Tensor weights = operand(1);
    const auto is_same = [&](const Tensor& other) {
      return std::memcmp(other.bytes(), misread.bytes(), misread.byte_size()) == 0;
    };
    if (misread.size() == 0 || is_same(weights) || std::ranges::any_of(tried_weights_, is_same)) return;
    tried_weights_.push_back(misread);
    add("weight_layout", "with its weights " + how, "store the weights in the order that the runtime reads them",
        node_.op, {{1, misread.reshaped(weights.shape())}});
  }

  void add_dropped_bias(std::optional<Op> op, std::map<size_t, Tensor> operands = {}) {
    add("dropped_bias", "without its bias",
        "check that the converter keeps the bias, and that its integers do not overflow", std::move(op),
        std::move(operands));
  }

  void of_filter() {
    if (node_.input(2) != no_value) add_dropped_bias(node_.op, {{2, Tensor()}});
    const Tensor filter = operand(1);
    if (filter.rank() != 4) return;
    for (const auto& [name, order] : {std::pair<const char*, Ints>("OHWI", {0, 2, 3, 1}),
                                      {"HWIO", {2, 3, 1, 0}},
                                      {"IOHW", {1, 0, 2, 3}},
                                      {"OIWH", {0, 1, 3, 2}}}) {
      add_weights(format("stored as {} and read as OIHW", name), permuted(filter, order));
      add_weights(format("stored as OIHW and read as {}", name),
                  permuted(filter.reshaped(permute(filter.shape(), order)), inverse_permutation(order)));
    }
    std::vector<double> taps = to_doubles(filter);
    const int64_t area = filter.dim(2) * filter.dim(3);
    for (auto first = taps.begin(); first != taps.end(); first += area) std::reverse(first, first + area);
    add_weights("turned by 180 degrees", convert(Tensor::from(filter.shape(), taps), filter.dtype()));
  }

  void of_convolution(const Conv& conv) {
    const Shape filter = operand(1).shape();
    of_window(conv, {filter.begin() + 2, filter.end()});
    of_filter();
  }

  void of_matrix() {
    if (node_.input(2) != no_value) add_dropped_bias(node_.op, {{2, Tensor()}});
    if (!is_stored(1) || operand(1).rank() != 2) return;
    const Tensor matrix = operand(1);
    add_weights("stored by outputs and read by inputs", permuted(matrix, {1, 0}));
    add_weights("stored by inputs and read by outputs",
                permuted(matrix.reshaped({matrix.dim(1), matrix.dim(0)}), {1, 0}));
  }

  void of_pool(const Pool& pool) {
    if (pool.with_indices) return;
    of_window(pool, pool.kernel);
    Pool other = pool;
    other.window.ceil_mode = !pool.window.ceil_mode;
    add("rounding", format("with its size rounded {}", pool.window.ceil_mode ? "down" : "up"),
        "replace ceil_mode by padding at the end", other);
    other = pool;
    other.count_padding = !pool.count_padding;
    if (pool.kind == PoolKind::Average) {
      add("counted_padding",
          format("with the padding {} its divisor", pool.count_padding ? "left out of" : "counted in"),
          "write the padding as a Pad node, or correct the border by a Mul", other);
    }
  }

  void of_pad(const Pad& pad) {
    for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Edge}) {
      if (mode != pad.mode)
        add("padding_mode", format("in the mode '{}'", enum_name(mode)), "run this node on the CPU", Pad{mode});
    }
    const Ints pads = to_ints(operand(1));
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    const Ints begin(pads.begin(), middle);
    const Ints end(middle, pads.end());
    for (const auto& moved : moved_paddings(begin, end)) {
      Ints amounts = moved.first;
      amounts.insert(amounts.end(), moved.second.begin(), moved.second.end());
      add_padding(moved, begin, end, pad, {{1, Tensor::from({std::ssize(amounts)}, amounts)}});
    }
  }

  void of_resize(const Resize& resize) {
    using enum ResizeCoordinates;
    for (const ResizeMode mode : {resize.mode, ResizeMode::Nearest, ResizeMode::Linear}) {
      for (const ResizeCoordinates coordinates : {HalfPixel, Asymmetric, AlignCorners}) {
        for (const ResizeRounding rounding : {ResizeRounding::Floor, ResizeRounding::HalfUp, ResizeRounding::Ceil}) {
          if (mode != ResizeMode::Nearest && rounding != ResizeRounding::Floor) continue;
          Resize other = resize;
          other.mode = mode;
          other.coordinates = coordinates;
          other.rounding = rounding;
          other.antialias = false;
          const std::string how = mode == ResizeMode::Nearest ? format(" and rounding '{}'", enum_name(rounding)) : "";
          add("resize_mode",
              format("in the mode '{}', with coordinates '{}'{}", enum_name(mode), enum_name(coordinates), how),
              "run this node on the CPU, or export the model with the mode that the device has", other);
        }
      }
    }
  }

  void add_dropped_activation() {
    add("dropped_activation", "as if it were not there",
        "check that the converter keeps the activation when it fuses layers", std::nullopt);
  }

  void of_unary(const Unary& unary) {
    using enum UnaryKind;
    if (!is_float(operand(0).dtype()) || unary.kind == IsNan) return;
    add_dropped_activation();
    const auto instead = [&](const char* name, const std::string& what, Unary other) {
      add(name, "as " + what, "run this node on the CPU, or spell it out in simpler operators", other);
    };
    if (unary.kind == Round) instead("rounding", "Floor", {Floor});
    if (unary.kind == Floor) instead("rounding", "Round", {Round});
    if (unary.kind == Relu) instead("other_activation", "ReLU6", {Clip, 0, 6});
    if (unary.kind == Gelu) instead("other_activation", "its tanh approximation", {GeluTanh});
    if (unary.kind == Clip || unary.kind == LeakyRelu || unary.kind == HardSwish || unary.kind == Silu)
      instead("other_activation", "ReLU", {Relu});
    for (const double alpha : unary.kind == LeakyRelu     ? Values{0.01, 0.1, 0.2}
                              : unary.kind == HardSigmoid ? Values{0.2, 1.0 / 6}
                                                          : Values{})
      instead("other_activation", format("one with a slope of {:.4g}", alpha), {unary.kind, alpha, unary.beta});
  }

  void of_binary(const Binary& binary) {
    if (operand(0).shape() != truth_.tensor(node_.outputs[0]).shape() || !is_stored(1)) return;
    if (binary.kind == BinaryKind::Add) add_dropped_bias(std::nullopt);
    if (binary.kind == BinaryKind::PRelu) add_dropped_activation();
  }

  void of_softmax(const Softmax& softmax) {
    add_dropped_activation();
    const int rank = operand(0).rank();
    for (int axis = 1; axis < rank; ++axis) {
      if (axis != normalize_axis(softmax.axis, rank))
        add("axis", format("along axis {}", axis),
            "transpose around it, so that its axis is the one that the device takes", Softmax{axis, softmax.log});
    }
  }

  const Truth& truth_;
  NodeId id_;
  const Node& node_;
  std::vector<Tensor> tried_weights_;
};

}  // namespace

std::vector<Misreading> misreadings_of(const Truth& truth, NodeId node) {
  Lister lister(truth, node);
  lister.list();
  return std::move(lister.found);
}

std::string describe_with_attributes(const Node& node) {
  return format("{}, which is {},", describe_node(node.op, node.origin), to_string(node.op));
}

}  // namespace plumb
