// Each table's parts are built in separate statements: the order in which arguments are evaluated differs between
// compilers, and the bytes must not.

#include "runtime/artifact/encode.h"

#include "runtime/artifact/attributes.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/graph/decoder.h"
#include "runtime/graph/size_formula.h"

namespace plumb::artifact {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

/// FlatBuffers' offsets end at 2 GiB.
constexpr size_t most_section_bytes = size_t{1} << 30;

/// The number that each value of `graph` has in the file.
ValueIds stored_numbers(const Graph& graph) {
  ValueIds numbers(graph.value_count());
  ValueId next = 0;
  for (const ValueId input : graph.inputs()) numbers[input] = next++;
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (graph.constant(id) != nullptr) numbers[id] = next++;
  }
  for (const Node& node : graph.nodes()) {
    for (const ValueId output : node.outputs) numbers[output] = next++;
  }
  return numbers;
}

ValueIds renumbered(ValueIds ids, const ValueIds& numbers) {
  for (ValueId& id : ids) id = id == no_value ? no_value : numbers[id];
  return ids;
}

class Encoder {
 public:
  explicit Encoder(ConstantPool& constants) : constants_(constants) {
    // Otherwise -0.0 would count as the default, and come back as 0.0.
    builder_.ForceDefaults(true);
  }

  std::vector<std::byte> finish(std::span<const Network> networks) {
    const auto models = encode_all(networks);
    const auto constants = encode_all(constants_.entries());
    builder_.Finish(stored::CreateArtifact(builder_, models, constants));
    const Bytes bytes = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    return {bytes.begin(), bytes.end()};
  }

 private:
  template <class Items, class Encode>
  auto encode_each(const Items& items, const Encode& encode_one) {
    std::vector<decltype(encode_one(*items.begin()))> offsets;
    offsets.reserve(items.size());
    for (const auto& item : items) {
      offsets.push_back(encode_one(item));
      if (builder_.GetSize() > most_section_bytes) {
        fail(ErrorCode::LimitExceeded, "the graphs and their names are past the limit of 1 GiB for an artifact");
      }
    }
    return builder_.CreateVector(offsets);
  }

  Offset<stored::Pair> pair(const std::string& key, const std::string& value) {
    const auto stored_key = builder_.CreateString(key);
    return stored::CreatePair(builder_, stored_key, builder_.CreateString(value));
  }

  Offset<stored::Pair> encode(const std::pair<std::string, std::string>& option) {
    return pair(option.first, option.second);
  }
  Offset<stored::Pair> encode(const SourceNode& node) { return pair(node.name, node.op); }
  Offset<stored::Pair> encode(const FixedInitializer& fixed) { return pair(fixed.name, fixed.reason); }
  Offset<stored::Sentence> encode(const std::string& text) {
    return stored::CreateSentence(builder_, builder_.CreateString(text));
  }
  Offset<stored::Dimension> encode(const Dimension& dimension) {
    return stored::CreateDimension(builder_, dimension.size, builder_.CreateString(dimension.symbol));
  }
  Offset<stored::Quantization> encode(const Quantization& quantization);
  Offset<stored::TensorInfo> encode(const TensorInfo& info);
  Offset<stored::Term> encode(const SizeTerm& term) {
    return stored::CreateTerm(builder_, static_cast<uint8_t>(term.operation), term.number, term.input, term.axis);
  }
  Offset<stored::Condition> encode(const Condition& condition);
  Offset<stored::Variable> encode(const Variable& variable);
  Offset<stored::Int8Layer> encode(const Int8Layer& layer);
  Offset<stored::Int8Input> encode(const Int8Input& input) {
    return stored::CreateInt8Input(builder_, builder_.CreateString(input.name), input.clipped);
  }
  Offset<stored::Int8Output> encode(const Int8Output& output);
  Offset<stored::Int8Report> encode(const Int8Report& report);
  Offset<stored::Provenance> encode(const Provenance& provenance);
  Offset<stored::WeightFormat> encode(const WeightFormat& format) {
    return stored::CreateWeightFormat(builder_, static_cast<uint8_t>(format.element),
                                      static_cast<uint8_t>(format.scale), format.has_zero_points, format.is_transposed,
                                      format.block);
  }
  Offset<stored::Decoder> encode(const Decoder& decoder);
  Offset<stored::Model> encode(const Network& network);
  Offset<stored::Constant> encode(const ConstantPool::Entry& entry);
  Offset<stored::Input> encode(const Type& type);
  Offset<stored::Node> encode(const Node& node, const ValueIds& numbers, int depth);
  Offset<stored::Graph> encode(const Graph& graph, int depth);
  Offset<flatbuffers::Vector<Offset<stored::Source>>> encode_sources(const Graph& graph, const ValueIds& numbers);

  template <class Items>
  auto encode_all(const Items& items) -> Offset<flatbuffers::Vector<decltype(encode(*items.begin()))>> {
    return encode_each(items, [this](const auto& item) { return this->encode(item); });
  }

  FlatBufferBuilder builder_;
  ConstantPool& constants_;
};

Offset<stored::Quantization> Encoder::encode(const Quantization& quantization) {
  const auto scale = builder_.CreateVector(quantization.scale);
  const auto zero_point = builder_.CreateVector(quantization.zero_point);
  return stored::CreateQuantization(builder_, scale, zero_point, quantization.axis);
}

Offset<stored::TensorInfo> Encoder::encode(const TensorInfo& info) {
  const auto name = builder_.CreateString(info.name);
  const auto shape = info.shape ? encode_all(*info.shape) : 0;
  const auto quantization = info.quantization ? encode(*info.quantization) : 0;
  const auto signature_name = info.signature_name.empty() ? 0 : builder_.CreateString(info.signature_name);
  return stored::CreateTensorInfo(builder_, name, static_cast<uint8_t>(info.dtype), shape, quantization,
                                  signature_name);
}

Offset<stored::Condition> Encoder::encode(const Condition& condition) {
  const auto text = builder_.CreateString(condition.text);
  return stored::CreateCondition(builder_, text, encode_all(condition.formula->terms));
}

Offset<stored::Variable> Encoder::encode(const Variable& variable) {
  const auto name = builder_.CreateString(variable.name);
  return stored::CreateVariable(builder_, name, constants_.add(variable.initial));
}

Offset<stored::Int8Layer> Encoder::encode(const Int8Layer& layer) {
  const auto name = builder_.CreateString(layer.name);
  const auto op = builder_.CreateString(layer.op);
  const auto reason = builder_.CreateString(layer.float_reason);
  return stored::CreateInt8Layer(builder_, name, op, reason, layer.scale, layer.clipped, layer.cosine, layer.sqnr_db,
                                 layer.input_bits);
}

Offset<stored::Int8Output> Encoder::encode(const Int8Output& output) {
  const auto name = builder_.CreateString(output.name);
  const auto slice = builder_.CreateString(output.worst_slice);
  return stored::CreateInt8Output(builder_, name, output.cosine, output.sqnr_db, slice, output.worst_slice_sqnr_db,
                                  output.min_sqnr_db, output.largest_error.value_or(-1), output.agreement.value_or(-1),
                                  output.float_accuracy.value_or(-1), output.accuracy.value_or(-1));
}

Offset<stored::Int8Report> Encoder::encode(const Int8Report& report) {
  const auto method = builder_.CreateString(report.method);
  const auto layers = encode_all(report.layers);
  const auto outputs = encode_all(report.outputs);
  const auto inputs = encode_all(report.inputs);
  return stored::CreateInt8Report(builder_, method, report.min_sqnr_db, report.calibration_samples,
                                  report.held_out_samples, layers, outputs, inputs,
                                  report.modelled_speedup.value_or(-1));
}

Offset<stored::Provenance> Encoder::encode(const Provenance& provenance) {
  const auto source_file = builder_.CreateString(provenance.source_file);
  const auto source_format = builder_.CreateString(provenance.source_format);
  const auto source_hash = builder_.CreateString(provenance.source_hash);
  const auto plumb_version = builder_.CreateString(provenance.plumb_version);
  const auto options = encode_all(provenance.options);
  const auto int8 = provenance.int8 ? encode(*provenance.int8) : 0;
  return stored::CreateProvenance(builder_, source_file, source_format, source_hash, plumb_version, options, int8);
}

Offset<stored::Decoder> Encoder::encode(const Decoder& decoder) {
  const auto step = encode(*decoder.step, 0);
  const auto listen = decoder.listen ? encode(*decoder.listen, 0) : 0;
  const auto states = encode_each(decoder.states, [&](const ConstantPtr& value) { return constants_.add(value); });
  return stored::CreateDecoder(builder_, step, listen, states, decoder.most_positions, decoder.most_tokens_in_step,
                               builder_.CreateString(decoder.why_copied));
}

Offset<stored::Model> Encoder::encode(const Network& network) {
  const auto name = builder_.CreateString(network.name);
  const auto inputs = encode_all(network.signature.inputs);
  const auto outputs = encode_all(network.signature.outputs);
  const auto overridable = encode_all(network.signature.overridable);
  const auto pooled = [&](const ConstantPtr& value) { return constants_.add(value); };
  const auto defaults = encode_each(network.defaults, pooled);
  const auto fixed_initializers = encode_all(network.fixed_initializers);
  const auto interface_changes = encode_all(network.interface_changes);
  const auto provenance = encode(network.provenance);
  const auto graph = encode(*network.graph, 0);
  const SelfTest& test = network.self_test;
  const auto test_inputs = test.empty() ? 0 : encode_each(test.inputs, pooled);
  const auto test_outputs = test.empty() ? 0 : encode_each(test.outputs, pooled);
  const auto variables = network.variables.empty() ? 0 : encode_all(network.variables);
  const auto conditions = network.signature.conditions.empty() ? 0 : encode_all(network.signature.conditions);
  const auto decoder = network.decoder ? encode(*network.decoder) : 0;
  return stored::CreateModel(builder_, name, inputs, outputs, overridable, defaults, fixed_initializers,
                             interface_changes, provenance, graph, test_inputs, test_outputs, variables, conditions,
                             decoder);
}

Offset<stored::Constant> Encoder::encode(const ConstantPool::Entry& entry) {
  const Constant& constant = *entry.constant;
  const Bytes bytes = stored_bytes(constant);
  const auto shape = builder_.CreateVector(*constant.type().shape);
  const auto elements =
      entry.offset ? 0 : builder_.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  const auto format = constant.format() != nullptr ? encode(*constant.format()) : 0;
  return stored::CreateConstant(builder_, static_cast<uint8_t>(constant.type().dtype), shape,
                                static_cast<uint8_t>(constant.packing()), elements, entry.offset.value_or(0), format);
}

Offset<stored::Input> Encoder::encode(const Type& type) {
  return stored::CreateInput(builder_, static_cast<uint8_t>(type.dtype),
                             type.shape ? builder_.CreateVector(*type.shape) : 0);
}

Offset<stored::Node> Encoder::encode(const Node& node, const ValueIds& numbers, int depth) {
  const auto attributes =
      encode_attributes(node.op, builder_, [&](const Graph& subgraph) { return encode(subgraph, depth + 1); });
  const auto op = builder_.CreateSharedString(node.op.name().data(), node.op.name().size());
  const auto inputs = builder_.CreateVector(renumbered(node.inputs, numbers));
  const auto origin = encode_all(node.origin);
  return stored::CreateNode(builder_, op, attributes, inputs, static_cast<uint32_t>(node.outputs.size()), origin);
}

Offset<flatbuffers::Vector<Offset<stored::Source>>> Encoder::encode_sources(const Graph& graph,
                                                                            const ValueIds& numbers) {
  ValueIds in_stored_order(numbers.size());
  for (ValueId id = 0; id < graph.value_count(); ++id) in_stored_order[numbers[id]] = id;
  std::vector<Offset<stored::Source>> sources;
  for (const ValueId id : in_stored_order) {
    for (const SourceTensor& source : graph.value(id).sources) {
      const auto name = builder_.CreateString(source.name);
      const auto permutation = source.permutation.empty() ? 0 : builder_.CreateVector(source.permutation);
      sources.push_back(stored::CreateSource(builder_, numbers[id], name, permutation));
    }
  }
  return builder_.CreateVector(sources);
}

Offset<stored::Graph> Encoder::encode(const Graph& graph, int depth) {
  if (depth > limits::nesting) {
    fail(ErrorCode::LimitExceeded, "subgraphs are nested past the limit of {}", limits::nesting);
  }
  const ValueIds numbers = stored_numbers(graph);
  std::vector<uint32_t> constant_indices;
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (graph.constant(id) != nullptr) constant_indices.push_back(constants_.add(graph.value(id).constant));
  }
  const auto inputs = encode_each(graph.inputs(), [&](ValueId input) { return encode(graph.type(input)); });
  const auto constants = builder_.CreateVector(constant_indices);
  const auto nodes = encode_each(graph.nodes(), [&](const Node& node) { return encode(node, numbers, depth); });
  const auto outputs = builder_.CreateVector(renumbered(graph.outputs(), numbers));
  const auto sources = encode_sources(graph, numbers);
  return stored::CreateGraph(builder_, inputs, constants, nodes, outputs, sources);
}

}  // namespace

std::vector<std::byte> encode_graph_section(std::span<const Network> networks, ConstantPool& constants) {
  return Encoder(constants).finish(networks);
}

}  // namespace plumb::artifact
