#include "runtime/artifact/attributes.h"

#include <algorithm>

namespace plumb::artifact {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

class AttributeEncoder final : public FieldVisitor {
 public:
  AttributeEncoder(FlatBufferBuilder& builder, const SubgraphEncoder& encode_subgraph)
      : builder_(builder), encode_subgraph_(encode_subgraph) {}

  std::vector<Offset<stored::Attribute>> attributes;

 private:
  void integer(std::string_view name, int64_t& value) override { add(name, stored::CreateInteger(builder_, value)); }
  void real(std::string_view name, double& value) override { add(name, stored::CreateReal(builder_, value)); }
  void integers(std::string_view name, Ints& value) override {
    add(name, stored::CreateIntegers(builder_, builder_.CreateVector(value)));
  }
  void reals(std::string_view name, std::vector<double>& value) override {
    add(name, stored::CreateReals(builder_, builder_.CreateVector(value)));
  }
  void text(std::string_view name, std::string& value) override {
    add(name, stored::CreateText(builder_, builder_.CreateString(value)));
  }
  void graph(std::string_view name, GraphPtr& value) override {
    if (value) add(name, encode_subgraph_(*value));
  }

  template <class Table>
  void add(std::string_view name, Offset<Table> value) {
    attributes.push_back(stored::CreateAttribute(builder_, builder_.CreateSharedString(name.data(), name.size()),
                                                 stored::AttributeValueTraits<Table>::enum_value, value.Union()));
  }

  FlatBufferBuilder& builder_;
  const SubgraphEncoder& encode_subgraph_;
};

class AttributeDecoder final : public FieldVisitor {
 public:
  AttributeDecoder(const Attributes& attributes, Copier& copy, const SubgraphDecoder& decode_subgraph)
      : copy_(copy), decode_subgraph_(decode_subgraph) {
    for (const stored::Attribute* attribute : attributes) unread_.push_back(attribute);
  }

  void expect_all_read(std::string_view op) const {
    if (!unread_.empty()) fail_as_unknown(format("attribute '{}' of {}", view(unread_.front()->name()), op));
  }

 private:
  void integer(std::string_view name, int64_t& value) override {
    if (const auto* found = take<stored::Integer>(name)) value = found->value();
  }
  void real(std::string_view name, double& value) override {
    if (const auto* found = take<stored::Real>(name)) value = found->value();
  }
  void integers(std::string_view name, Ints& value) override {
    if (const auto* found = take<stored::Integers>(name)) value = copy_(found->values());
  }
  void reals(std::string_view name, std::vector<double>& value) override {
    if (const auto* found = take<stored::Reals>(name)) value = copy_(found->values());
  }
  void text(std::string_view name, std::string& value) override {
    if (const auto* found = take<stored::Text>(name)) value = copy_(found->value());
  }
  void graph(std::string_view name, GraphPtr& value) override {
    const auto* found = take<stored::Graph>(name);
    require(found != nullptr, "subgraph '{}' is missing", name);
    value = decode_subgraph_(*found);
  }

  template <class Table>
  const Table* take(std::string_view name) {
    const auto found = std::find_if(unread_.begin(), unread_.end(), [&](const stored::Attribute* attribute) {
      return view(attribute->name()) == name;
    });
    if (found == unread_.end()) return nullptr;
    const Table* value = (*found)->template value_as<Table>();
    require(value != nullptr, "attribute '{}' has a value of the wrong kind", name);
    unread_.erase(found);
    return value;
  }

  Copier& copy_;
  const SubgraphDecoder& decode_subgraph_;
  std::vector<const stored::Attribute*> unread_;
};

}  // namespace

Offset<Attributes> encode_attributes(const Op& op, FlatBufferBuilder& builder, const SubgraphEncoder& encode_subgraph) {
  AttributeEncoder encoder(builder, encode_subgraph);
  op.visit(encoder);
  return builder.CreateVector(encoder.attributes);
}

Op decode_attributes(const Op& defaults, const Attributes& attributes, Copier& copy,
                     const SubgraphDecoder& decode_subgraph) {
  AttributeDecoder decoder(attributes, copy, decode_subgraph);
  Op filled = defaults.visit(decoder);
  decoder.expect_all_read(defaults.name());
  return filled;
}

}  // namespace plumb::artifact
