#include "runtime/artifact/decode.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/artifact/attributes.h"
#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/graph/decoder.h"
#include "runtime/graph/size_formula.h"
#include "runtime/graph/weight_panels.h"
#include "runtime/ops/registry.h"

namespace plumb::artifact {
namespace {

template <class Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

DType decode_dtype(uint8_t number) {
  if (number >= dtype_count) fail_as_unknown(format("element type {}", static_cast<int>(number)));
  return static_cast<DType>(number);
}

[[noreturn]] void refuse_part(std::string_view part) {
  fail(ErrorCode::Unsupported, "this build of Plumb leaves out '{}'; add the model to PLUMB_ONLY_FOR and build again",
       part);
}

class NetworkDecoder {
 public:
  NetworkDecoder(Bytes section, const SharedBytes& weights)
      : root_(*stored::GetArtifact(section.data())), weights_(weights), copy_(section.size()) {}

  Network network(size_t index);

 private:
  template <class Result>
  std::vector<Result> pairs(const Tables<stored::Pair>* stored_pairs) {
    std::vector<Result> result;
    result.reserve(stored_pairs->size());
    for (const stored::Pair* pair : *stored_pairs) result.push_back({copy_(pair->key()), copy_(pair->value())});
    return result;
  }

  std::vector<TensorInfo> tensor_infos(const Tables<stored::TensorInfo>* stored_infos);
  Condition condition(const stored::Condition& stored_condition, const Signature& signature);
  Int8Report int8_report(const stored::Int8Report& stored_report);
  Decoder decoder(const stored::Decoder& stored_decoder);
  const ConstantPtr& constant(uint32_t index);
  Tensor storage(const stored::Constant& constant, DType dtype, Shape shape);
  Type input_type(const stored::Input& input);
  Op op(const stored::Node& node, int depth);
  void add_node(Graph& graph, const stored::Node& node, int depth);
  GraphPtr graph(const stored::Graph& stored_graph, int depth);

  const stored::Artifact& root_;
  const SharedBytes& weights_;
  Copier copy_;
  std::unordered_map<uint32_t, ConstantPtr> constants_;
  std::unordered_map<std::string_view, Op> default_ops_;
};

Network NetworkDecoder::network(size_t index) {
  const stored::Model& model = *root_.models()->Get(index);
  const stored::Provenance& provenance = *model.provenance();
  Network network;
  network.name = copy_(model.name());
  network.signature = {tensor_infos(model.inputs()), tensor_infos(model.outputs()), tensor_infos(model.overridable())};
  if (model.conditions() != nullptr) {
    for (const stored::Condition* stored_condition : *model.conditions())
      network.signature.conditions.push_back(condition(*stored_condition, network.signature));
  }
  for (const uint32_t stored_index : copy_(model.defaults())) network.defaults.push_back(constant(stored_index));
  if (model.self_test_inputs() != nullptr && model.self_test_outputs() != nullptr) {
    for (const uint32_t index : copy_(model.self_test_inputs())) network.self_test.inputs.push_back(constant(index));
    for (const uint32_t index : copy_(model.self_test_outputs())) network.self_test.outputs.push_back(constant(index));
    require(network.self_test.outputs.size() == network.signature.outputs.size(), "the self-test lacks an answer");
  }
  network.fixed_initializers = pairs<FixedInitializer>(model.fixed_initializers());
  for (const stored::Sentence* change : *model.interface_changes()) {
    network.interface_changes.push_back(copy_(change->text()));
  }
  network.provenance = {copy_(provenance.source_file()), copy_(provenance.source_format()),
                        copy_(provenance.source_hash()), copy_(provenance.plumb_version()),
                        pairs<std::pair<std::string, std::string>>(provenance.options())};
  if (provenance.int8_report() != nullptr) network.provenance.int8 = int8_report(*provenance.int8_report());
  network.graph = graph(*model.graph(), 0);
  if (has_part("generator") && model.decoder() != nullptr)
    network.decoder = std::make_shared<Decoder>(decoder(*model.decoder()));
  if (model.variables() == nullptr) return network;
  for (const stored::Variable* variable : *model.variables()) {
    network.variables.push_back({copy_(variable->name()), constant(variable->initial())});
  }
  return network;
}

Decoder NetworkDecoder::decoder(const stored::Decoder& stored_decoder) {
  Decoder result{.step = graph(*stored_decoder.step(), 0),
                 .most_positions = stored_decoder.most_positions(),
                 .most_tokens_in_step = stored_decoder.most_tokens_in_step(),
                 .why_copied = copy_(stored_decoder.why_copied())};
  if (stored_decoder.listen() != nullptr) result.listen = graph(*stored_decoder.listen(), 0);
  for (const uint32_t index : copy_(stored_decoder.states())) result.states.push_back(constant(index));
  return result;
}

Condition NetworkDecoder::condition(const stored::Condition& stored_condition, const Signature& signature) {
  auto formula = std::make_shared<SizeFormula>();
  formula->terms = std::vector<SizeTerm>(stored_condition.terms()->size());
  auto term = formula->terms.begin();
  for (const stored::Term* stored_term : *stored_condition.terms()) {
    *term = {static_cast<SizeOperation>(stored_term->operation()), stored_term->number(), stored_term->input(),
             stored_term->axis()};
    if (term++->operation > SizeOperation::Choose) fail_as_unknown("an operation in a condition");
  }
  formula->check(signature.inputs);
  return {copy_(stored_condition.text()), std::move(formula)};
}

Int8Report NetworkDecoder::int8_report(const stored::Int8Report& stored_report) {
  Int8Report report{copy_(stored_report.method()), stored_report.min_sqnr_db(), stored_report.calibration_samples(),
                    stored_report.held_out_samples()};
  for (const stored::Int8Layer* layer : *stored_report.layers()) {
    report.layers.push_back({copy_(layer->name()), copy_(layer->op()), copy_(layer->float_reason()), layer->scale(),
                             layer->clipped(), layer->cosine(), layer->sqnr_db(), layer->input_bits()});
  }
  const auto measured = [](double figure) { return figure < 0 ? std::nullopt : std::optional(figure); };
  for (const stored::Int8Output* output : *stored_report.outputs()) {
    report.outputs.push_back({copy_(output->name()), output->cosine(), output->sqnr_db(), copy_(output->worst_slice()),
                              output->worst_slice_sqnr_db(),
                              measured(output->min_sqnr_db()).value_or(report.min_sqnr_db),
                              measured(output->largest_error()), measured(output->agreement()),
                              measured(output->float_accuracy()), measured(output->accuracy())});
  }
  if (stored_report.inputs() != nullptr) {
    for (const stored::Int8Input* input : *stored_report.inputs())
      report.inputs.push_back({copy_(input->name()), input->clipped()});
  }
  report.modelled_speedup = measured(stored_report.modelled_speedup());
  return report;
}

std::vector<TensorInfo> NetworkDecoder::tensor_infos(const Tables<stored::TensorInfo>* stored_infos) {
  std::vector<TensorInfo> infos;
  for (const stored::TensorInfo* stored_info : *stored_infos) {
    TensorInfo info{copy_(stored_info->name()), decode_dtype(stored_info->dtype())};
    if (stored_info->shape() != nullptr) {
      info.shape.emplace();
      for (const stored::Dimension* dimension : *stored_info->shape()) {
        info.shape->push_back({dimension->size(), copy_(dimension->symbol())});
      }
    }
    if (const stored::Quantization* quantization = stored_info->quantization()) {
      info.quantization = {copy_(quantization->scale()), copy_(quantization->zero_point()), quantization->axis()};
    }
    if (stored_info->signature_name() != nullptr) info.signature_name = copy_(stored_info->signature_name());
    infos.push_back(std::move(info));
  }
  return infos;
}

const ConstantPtr& NetworkDecoder::constant(uint32_t index) {
  require(index < root_.constants()->size(), "constant {} is not defined", index);
  ConstantPtr& constant = constants_[index];
  if (constant) return constant;
  const stored::Constant& entry = *root_.constants()->Get(index);
  const DType dtype = decode_dtype(entry.dtype());
  const auto packing = static_cast<Packing>(entry.packing());
  Shape shape = copy_(entry.shape());
  require(is_static(shape), "constant {} has the shape {}", index, shape);
  if (const stored::WeightFormat* given = entry.format(); given != nullptr && packing == Packing::Formatted) {
    if (!has_part("weight_formats")) refuse_part("weight_formats");
    const WeightFormat format{static_cast<WeightElement>(given->element()), static_cast<WeightElement>(given->scale()),
                              given->has_zero_points(), given->is_transposed(), given->block()};
    const Type type{dtype, std::move(shape)};
    constant = std::make_shared<Constant>(type, format,
                                          storage(entry, DType::UInt8, WeightPanels::of(format, type).storage_shape()));
    return constant;
  }
  Tensor elements = storage(entry, dtype, packed_shape(packing, dtype, shape));
  constant = std::make_shared<Constant>(std::move(shape), packing, std::move(elements));
  return constant;
}

Tensor NetworkDecoder::storage(const stored::Constant& constant, DType dtype, Shape shape) {
  const size_t size = checked_byte_size(dtype, shape);
  if (constant.elements() != nullptr) {
    const Bytes bytes = std::as_bytes(std::span(constant.elements()->Data(), constant.elements()->size()));
    require(bytes.size() == size, "a constant of {}{} is stored in {} bytes", dtype, shape, bytes.size());
    copy_.spend(size);
    const auto is_bool = [](std::byte byte) { return byte <= std::byte{1}; };
    require(dtype != DType::Bool || std::all_of(bytes.begin(), bytes.end(), is_bool), "a bool is neither 0 nor 1");
    return Tensor::from_bytes(dtype, std::move(shape), bytes);
  }
  const uint64_t offset = constant.offset();
  require(offset % alignment == 0 && offset <= weights_.bytes.size() && size <= weights_.bytes.size() - offset,
          "a constant of {}{} lies outside the weights section", dtype, shape);
  return Tensor::borrow(dtype, std::move(shape), const_cast<std::byte*>(weights_.bytes.data() + offset),
                        weights_.owner);
}

Type NetworkDecoder::input_type(const stored::Input& input) {
  Type type{decode_dtype(input.dtype()), std::nullopt};
  if (input.shape() == nullptr) return type;
  type.shape = copy_(input.shape());
  for (const int64_t extent : *type.shape) require(extent >= unknown_dim, "an input has the extent {}", extent);
  return type;
}

Op NetworkDecoder::op(const stored::Node& node, int depth) {
  const std::string_view name = view(node.op());
  auto known = default_ops_.find(name);
  if (known == default_ops_.end()) {
    std::optional<Op> found = find_op(name);
    if (is_selective_build && !found) refuse_part(name);
    if (!found) fail_as_unknown(format("operator '{}'", name));
    known = default_ops_.emplace(name, std::move(*found)).first;
  }
  return decode_attributes(known->second, *node.attributes(), copy_,
                           [&](const stored::Graph& subgraph) { return graph(subgraph, depth + 1); });
}

void NetworkDecoder::add_node(Graph& graph, const stored::Node& node, int depth) {
  Op node_op = op(node, depth);
  const size_t outputs =
      graph.add_node(std::move(node_op), copy_(node.inputs()), pairs<SourceNode>(node.origin())).size();
  const Node& added = graph.nodes().back();
  if (outputs != node.output_count()) {
    fail(ErrorCode::InvalidModel, "{} gives {} outputs, not the {} that are stored",
         describe_node(added.op, added.origin), outputs, node.output_count());
  }
}

GraphPtr NetworkDecoder::graph(const stored::Graph& stored_graph, int depth) {
  if (depth > limits::nesting) {
    fail(ErrorCode::LimitExceeded, "subgraphs are nested past the limit of {}", limits::nesting);
  }
  auto graph = std::make_shared<Graph>();
  for (const stored::Input* input : *stored_graph.inputs()) graph->add_input(input_type(*input));
  for (const uint32_t index : copy_(stored_graph.constants())) graph->add_constant(constant(index));
  for (const stored::Node* node : *stored_graph.nodes()) add_node(*graph, *node, depth);
  for (const ValueId output : copy_(stored_graph.outputs())) graph->add_output(output);
  for (const stored::Source* source : *stored_graph.sources()) {
    SourceTensor tensor{copy_(source->name()), copy_(source->permutation())};
    require(is_permutation(tensor.permutation), "the layout of '{}' is not a permutation", tensor.name);
    graph->add_source(source->value(), std::move(tensor));
  }
  return graph;
}

}  // namespace

std::vector<std::string> verify_graph_section(Bytes section) {
  require(section.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "the file is damaged: its graph section is too large");
  // A subgraph is three tables below its parent. One level more lets the decoder name the limit.
  constexpr int most_depth = 3 * (limits::nesting + 1) + 8;
  // A table and the offset to it take 8 bytes or more, so only a graph that shares its parts has more than this.
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(section.size() / 8);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(section.data()), section.size(), most_depth,
                                 most_tables);
  require(stored::VerifyArtifactBuffer(verifier), "the file is damaged: its graph section is malformed");
  Copier copy(section.size());
  std::vector<std::string> names;
  for (const stored::Model* model : *stored::GetArtifact(section.data())->models()) {
    names.push_back(copy(model->name()));
  }
  require(!names.empty(), "the file holds no model");
  return names;
}

Network decode_network(Bytes section, size_t index, const SharedBytes& weights) {
  return NetworkDecoder(section, weights).network(index);
}

}  // namespace plumb::artifact
