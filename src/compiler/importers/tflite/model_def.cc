#include "compiler/importers/tflite/model_def.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/importers/tflite/builtin_names.h"
#include "runtime/core/check.h"
#include "runtime/core/dtype.h"
#include "runtime/core/limits.h"

namespace plumb::tflite {
namespace {

using Kind = ElementType::Kind;

/// In the order of the schema's `TensorType`.
constexpr ElementType element_types[] = {
    {"float32", Kind::Native, DType::Float32},
    {"float16", Kind::Native, DType::Float16},
    {"int32", Kind::Native, DType::Int32},
    {"uint8", Kind::Native, DType::UInt8},
    {"int64", Kind::Native, DType::Int64},
    {"string"},
    {"bool", Kind::Native, DType::Bool},
    {"int16", Kind::Native, DType::Int16},
    {"complex64", Kind::Complex, DType::UInt64},
    {"int8", Kind::Native, DType::Int8},
    {"float64", Kind::Native, DType::Float64},
    {"complex128"},
    {"uint64", Kind::Native, DType::UInt64},
    {"resource", Kind::Resource},
    {"variant"},
    {"uint32", Kind::Native, DType::UInt32},
    {"uint16", Kind::Native, DType::UInt16},
    {"int4", Kind::Packed, DType::Int8, 4},
    {"bfloat16", Kind::Native, DType::BFloat16},
    {"int2", Kind::Packed, DType::Int8, 2},
    {"uint4", Kind::Packed, DType::UInt8, 4},
    {"float8_e4m3fn"},
    {"float8_e5m2"},
};

int64_t checked_index(int64_t index, size_t count, std::string_view what) {
  require(index >= 0 && static_cast<size_t>(index) < count, "the file is damaged: there is no {} {}", what, index);
  return index;
}

Ints callees_of(const OperatorDef& op) {
  if (op.is_custom) return {};
  if (op.op == "IF" || op.op == "WHILE") return {op.options.integer(0), op.options.integer(1)};
  if (op.op == "CALL_ONCE") return {op.options.integer(0)};
  if (op.op == "STABLEHLO_COMPOSITE") return {op.options.integer(1)};
  return {};
}

class Parser {
 public:
  explicit Parser(Bytes file) : file_(file), allowance_(4 * file.size() + (1 << 20)) {}

  ModelDef parse() {
    enum { Version, OperatorCodes, Subgraphs, Description, Buffers, MetadataBuffer, Metadata, SignatureDefs };
    constexpr int64_t schema_version = 3;
    const FlatTable root = FlatTable::root(file_);
    if (root.integer(Version) != schema_version) {
      fail(ErrorCode::Unsupported, "it has version {} of the TFLite schema, and Plumb reads version {}",
           root.integer(Version), schema_version);
    }
    codes_ = tables(root, OperatorCodes);
    buffers_ = tables(root, Buffers);
    const std::vector<FlatTable> subgraphs = tables(root, Subgraphs);
    require(!subgraphs.empty(), "the model has no graph");
    subgraph_count_ = subgraphs.size();
    for (const FlatTable& table : subgraphs) model_.subgraphs.push_back(subgraph(table));
    for (const FlatTable& table : tables(root, SignatureDefs)) model_.signatures.push_back(signature(table));
    return std::move(model_);
  }

 private:
  /// Tables may share their parts, so a small file could otherwise describe an endless model.
  void spend(size_t bytes) {
    if (bytes > allowance_) fail(ErrorCode::LimitExceeded, "the file repeats its parts far past its own size");
    allowance_ -= bytes;
  }

  std::vector<FlatTable> tables(const FlatTable& parent, int field) {
    const size_t count = parent.bytes(field, sizeof(uint32_t)).size() / sizeof(uint32_t);
    if (count > 4 * limits::nodes) {
      fail(ErrorCode::LimitExceeded, "the model is past the limit of {} nodes", limits::nodes);
    }
    spend(count * 16);
    return parent.tables(field);
  }

  std::string text(const FlatTable& table, int field) {
    spend(table.text(field).size());
    return std::string(table.text(field));
  }

  Ints tensor_indices(const FlatTable& table, int field, size_t count, bool optional = false) {
    Ints indices = table.integers(field);
    spend(indices.size() * sizeof(int32_t));
    for (const int64_t index : indices) {
      if (!optional || index != no_tensor) checked_index(index, count, "tensor");
    }
    return indices;
  }

  std::optional<Bytes> buffer(uint32_t index) const {
    enum { Data, Offset, Size };
    if (index == 0) return std::nullopt;
    const FlatTable& table = buffers_[checked_index(index, buffers_.size(), "buffer")];
    // A model past 2 GB keeps its weights behind the FlatBuffer.
    const auto offset = table.scalar<uint64_t>(Offset);
    const Bytes data = offset > 1 ? checked_part(file_, offset, table.scalar<uint64_t>(Size)) : table.bytes(Data);
    return data.empty() ? std::nullopt : std::optional(data);
  }

  static void read_blocks(int kind, const FlatTable& table, TensorDef& tensor) {
    enum { None, Custom, Blockwise };
    enum { Scales, ZeroPoints, BlockSize, BlockShape };
    if (kind != Blockwise || table.has(BlockShape) || table.integer(BlockSize) <= 0 || tensor.shape.size() != 2) {
      tensor.refusal = "has a quantisation other than by axis or in blocks of a row";
      return;
    }
    tensor.block_size = table.integer(BlockSize);
    tensor.block_scales = table.integer(Scales);
    tensor.block_zero_points = table.has(ZeroPoints) ? table.integer(ZeroPoints) : no_tensor;
  }

  void read_quantization(const FlatTable& table, TensorDef& tensor) {
    enum { Min, Max, Scale, ZeroPoint, DetailsType, Details, QuantizedDimension };
    if (!is_integer(tensor.dtype())) return;
    if (table.choice(DetailsType) != 0) return read_blocks(table.choice(DetailsType), table.table(Details), tensor);
    spend(table.bytes(Scale, sizeof(float)).size());
    tensor.scales = table.vector<float>(Scale);
    // Some converters write a scale of 0 for a plain integer tensor.
    if (tensor.scales == std::vector<float>{0}) tensor.scales.clear();
    if (tensor.scales.empty()) return;
    tensor.zero_points = table.integers<int64_t>(ZeroPoint);
    if (tensor.zero_points.size() <= 1) {
      tensor.zero_points.resize(tensor.scales.size(), tensor.zero_points.empty() ? 0 : tensor.zero_points[0]);
    }
    const auto fits = [](int64_t point) { return point >= INT32_MIN && point <= INT32_MAX; };
    require(tensor.zero_points.size() == tensor.scales.size() &&
                std::all_of(tensor.zero_points.begin(), tensor.zero_points.end(), fits),
            "the zero points of tensor '{}' do not fit its scales", tensor.name);
    // Old converters give a bias the axis of its filter.
    tensor.quantized_axis = tensor.shape.size() > 1 ? table.integer(QuantizedDimension) : 0;
  }

  TensorDef tensor(const FlatTable& table) {
    enum { Extents, Element, Buffer, Name, Scales, IsVariable, Sparsity, ShapeSignature, HasRank, Variants, External };
    const int element = table.choice(Element);
    TensorDef tensor{.name = text(table, Name),
                     .element = element < std::ssize(element_types) ? element_types[element] : ElementType{"new type"},
                     .stored_shape = table.integers(Extents),
                     .shape = table.integers(ShapeSignature),
                     .is_variable = table.flag(IsVariable),
                     .data = buffer(table.scalar<uint32_t>(Buffer)),
                     .sparsity = table.table(Sparsity)};
    if (tensor.shape.empty()) tensor.shape = tensor.stored_shape;
    tensor.has_rank = table.flag(HasRank) || !tensor.shape.empty();
    if (std::max(std::ssize(tensor.shape), std::ssize(tensor.stored_shape)) > limits::rank) {
      fail(ErrorCode::LimitExceeded, "the rank of tensor '{}' is past the limit of {}", tensor.name, limits::rank);
    }
    for (int64_t& extent : tensor.shape) extent = std::max(extent, unknown_dim);
    if (tensor.element.kind == Kind::Foreign) tensor.refusal = format("is a {} tensor", tensor.element.name);
    if (table.integer(External) != 0) tensor.refusal = "is stored in another file";
    read_quantization(table.table(Scales), tensor);
    return tensor;
  }

  OperatorDef operator_def(const FlatTable& table, size_t tensors) {
    enum {
      Code,
      Inputs,
      Outputs,
      OptionsType,
      Options,
      Custom,
      CustomFormat,
      Mutating,
      Intermediates,
      NewOptions = 12
    };
    enum { ShortCode, CustomCode, Version, LongCode };
    const FlatTable& code = codes_[checked_index(table.scalar<uint32_t>(Code), codes_.size(), "operator code")];
    OperatorDef op{.op = builtin_name(std::max<int64_t>(code.choice(ShortCode), code.integer(LongCode))),
                   .inputs = tensor_indices(table, Inputs, tensors, true),
                   .outputs = tensor_indices(table, Outputs, tensors),
                   .intermediates = tensor_indices(table, Intermediates, tensors),
                   .options = table.table(table.has(Options) ? Options : NewOptions),
                   .custom_options = table.bytes(Custom)};
    op.is_custom = op.op == "CUSTOM";
    if (op.is_custom) op.op = code.text(CustomCode);
    spend(op.op.size() / 8);
    op.callees = callees_of(op);
    for (const int64_t callee : op.callees) checked_index(callee, subgraph_count_, "subgraph");
    return op;
  }

  /// Names are optional and may repeat. Those at the interface have the first choice.
  void settle_names(SubgraphDef& graph) {
    Ints order = graph.inputs;
    order.insert(order.end(), graph.outputs.begin(), graph.outputs.end());
    for (int64_t i = 0; i < std::ssize(graph.tensors); ++i) order.push_back(i);
    std::vector<bool> settled(graph.tensors.size());
    for (const int64_t index : order) {
      if (settled[index]) continue;
      settled[index] = true;
      std::string& name = graph.tensors[index].name;
      if (name.empty()) name = format("tensor_{}", index);
      while (!names_.insert(name).second) {
        name += format("#{}", names_.size());
        spend(name.size() / 8);
      }
    }
  }

  SubgraphDef subgraph(const FlatTable& table) {
    enum { Tensors, Inputs, Outputs, Operators, Name };
    SubgraphDef graph{text(table, Name)};
    for (const FlatTable& entry : tables(table, Tensors)) graph.tensors.push_back(tensor(entry));
    for (const TensorDef& one : graph.tensors) {
      if (one.block_size > 0) checked_index(one.block_scales, graph.tensors.size(), "tensor");
      if (one.block_zero_points != no_tensor) checked_index(one.block_zero_points, graph.tensors.size(), "tensor");
    }
    graph.inputs = tensor_indices(table, Inputs, graph.tensors.size());
    graph.outputs = tensor_indices(table, Outputs, graph.tensors.size());
    for (const FlatTable& entry : tables(table, Operators)) {
      graph.operators.push_back(operator_def(entry, graph.tensors.size()));
    }
    settle_names(graph);
    return graph;
  }

  SignatureDef signature(const FlatTable& table) {
    enum { Inputs, Outputs, Key, Tag, Subgraph };
    enum { Name, TensorIndex };
    const auto entries = [&](int field) {
      std::vector<SignatureDef::Entry> all;
      for (const FlatTable& entry : tables(table, field))
        all.push_back({text(entry, Name), entry.integer(TensorIndex)});
      return all;
    };
    return {text(table, Key), checked_index(table.integer(Subgraph), subgraph_count_, "subgraph"), entries(Inputs),
            entries(Outputs)};
  }

  Bytes file_;
  size_t allowance_;
  std::vector<FlatTable> codes_;
  std::vector<FlatTable> buffers_;
  size_t subgraph_count_ = 0;
  std::unordered_set<std::string> names_;
  ModelDef model_;
};

}  // namespace

std::string SubgraphDef::name_of(const OperatorDef& op) const {
  if (!op.outputs.empty()) return tensors[op.outputs.front()].name;
  return op.inputs.empty() || op.inputs.back() == no_tensor ? name : tensors[op.inputs.back()].name;
}

std::vector<const SubgraphDef*> ModelDef::reachable_from(int64_t entry) const {
  std::vector<const SubgraphDef*> found{&subgraphs[entry]};
  std::unordered_set<int64_t> seen{entry};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const OperatorDef& op : found[i]->operators) {
      for (const int64_t callee : op.callees) {
        if (seen.insert(callee).second) found.push_back(&subgraphs[callee]);
      }
    }
  }
  return found;
}

ModelDef parse_model(Bytes file) { return Parser(file).parse(); }

}  // namespace plumb::tflite
