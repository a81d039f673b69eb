#include "runtime/backends/plugin/views.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/ops/custom.h"

namespace plumb::plugin {
namespace {

static_assert(limits::rank <= PLUMB_PLUGIN_MAX_RANK && unknown_dim == -1);
static_assert(static_cast<int>(DType::Bool) == PLUMB_PLUGIN_BOOL && dtype_count == PLUMB_PLUGIN_BOOL + 1);

/// A plugin sees the attributes by the names that artifacts store.
class AttributeViewer final : public FieldVisitor {
 public:
  explicit AttributeViewer(Views& views) : views_(views) {}

  void integer(std::string_view name, int64_t& value) override {
    add(name, PLUMB_PLUGIN_INTS, 1).ints = views_.keep(&value);
  }
  void real(std::string_view name, double& value) override {
    add(name, PLUMB_PLUGIN_REALS, 1).reals = views_.keep(&value);
  }
  void integers(std::string_view name, Ints& value) override {
    add(name, PLUMB_PLUGIN_INTS, value.size()).ints = views_.keep_list(value);
  }
  void reals(std::string_view name, std::vector<double>& value) override {
    add(name, PLUMB_PLUGIN_REALS, value.size()).reals = views_.keep_list(value);
  }
  void text(std::string_view name, std::string& value) override {
    add(name, PLUMB_PLUGIN_TEXT, value.size()).text = views_.keep(value.data(), value.size());
  }

  std::vector<const plumb_plugin_attribute*> attributes;

 private:
  plumb_plugin_attribute& add(std::string_view name, int32_t kind, size_t count) {
    const plumb_plugin_attribute attribute{sizeof attribute, views_.keep(name.data(), name.size()), kind, count};
    plumb_plugin_attribute* kept = views_.keep(&attribute);
    attributes.push_back(kept);
    return *kept;
  }

  Views& views_;
};

}  // namespace

void* Views::keep_bytes(const void* bytes, size_t size) {
  std::byte* copy = kept_.emplace_back(size + 1).data();
  std::copy_n(static_cast<const std::byte*>(bytes), size, copy);
  return copy;
}

plumb_plugin_tensor* Views::tensor(const Type& type, const Tensor* elements) {
  require(type.rank() <= PLUMB_PLUGIN_MAX_RANK, "a plugin cannot take {}", type);
  plumb_plugin_tensor view{sizeof view, {static_cast<int32_t>(type.dtype), type.rank()}};
  if (type.shape) std::copy(type.shape->begin(), type.shape->end(), view.type.shape);
  if (elements != nullptr) view.data = elements->bytes();
  return keep(&view);
}

plumb_plugin_node* Views::node(const Op& op, const TensorViews& inputs, const TensorViews& outputs) {
  AttributeViewer viewer(*this);
  const auto* custom = op.as<Custom>();
  if (custom == nullptr) {
    op.visit(viewer);
  } else {
    for (Attribute attribute : custom->attributes) attribute.visit_value(viewer, attribute.name);
  }
  const plumb_plugin_node view{
      .size = sizeof view,
      .op = keep(op.name().data(), op.name().size()),
      .custom_op = custom != nullptr ? keep(custom->source_op.data(), custom->source_op.size()) : nullptr,
      .input_count = inputs.size(),
      .inputs = keep_list(inputs),
      .output_count = outputs.size(),
      .outputs = keep_list(outputs),
      .attribute_count = viewer.attributes.size(),
      .attributes = keep_list(viewer.attributes)};
  return keep(&view);
}

plumb_plugin_tensor* GraphViews::tensor(ValueId value) {
  if (value == no_value) return nullptr;
  plumb_plugin_tensor*& view = tensors_[value];
  if (view != nullptr) return view;
  const Constant* constant = graph_.constant(value);
  const Tensor* elements = constant != nullptr ? constant->plain() : nullptr;
  if (constant != nullptr && elements == nullptr && weights_ == Weights::Unpacked)
    elements = &unpacked_.emplace_back(constant->tensor());
  view = views_.tensor(graph_.type(value), elements);
  view->is_constant = constant != nullptr ? 1 : 0;
  return view;
}

TensorViews GraphViews::tensors(const ValueIds& values) {
  TensorViews views;
  for (const ValueId value : values) views.push_back(tensor(value));
  return views;
}

const plumb_plugin_node* GraphViews::node(const Node& node) {
  return views_.node(node.op, tensors(node.inputs), tensors(node.outputs));
}

const plumb_plugin_graph* GraphViews::step(std::span<const NodeId> nodes, const ValueIds& inputs,
                                           const ValueIds& outputs) {
  std::vector<const plumb_plugin_node*> node_views;
  for (const NodeId id : nodes) node_views.push_back(node(graph_.node(id)));
  const plumb_plugin_graph view{.size = sizeof view,
                                .node_count = nodes.size(),
                                .nodes = views_.keep_list(node_views),
                                .input_count = inputs.size(),
                                .inputs = views_.keep_list(tensors(inputs)),
                                .output_count = outputs.size(),
                                .outputs = views_.keep_list(tensors(outputs))};
  return views_.keep(&view);
}

}  // namespace plumb::plugin
