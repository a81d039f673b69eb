#include "runtime/artifact/attributes.h"

#include <set>

#include "runtime/artifact/samples.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/registry.h"
#include "support/networks.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

/// The Unary of another version of Plumb, with whatever attributes `list_fields` gives it.
struct OtherUnary {
  static constexpr std::string_view name = "Unary";
  std::function<void(FieldVisitor&)> list_fields;

  void fields(FieldVisitor& visit) const { list_fields(visit); }
  Types infer(const Operands& in) const { return {in[0]}; }
  void reference(const Inputs& /*in*/, Outputs /*out*/) const {}
};

struct Teleport : OtherUnary {
  static constexpr std::string_view name = "Teleport";
};

template <class T>
OtherUnary with_attribute(std::string_view name, T value) {
  return {[=](FieldVisitor& visit) mutable { visit(name, value); }};
}

Op stored_and_read(const Op& op) {
  Graph graph;
  graph.add_output(graph.add_node(op, {graph.add_input({DType::Float32, Shape{2}})}).front());
  return network_in(bytes_of(network_around(graph))).graph->node(0).op;
}

/// Gives each attribute a value of its own, and counts the names.
class Scrambler final : public FieldVisitor {
 public:
  explicit Scrambler(Rng& rng) : rng_(rng) {}

  std::set<std::string> names;

 private:
  void integer(std::string_view name, int64_t& value) override {
    value = next(name) % 2 * static_cast<int64_t>(rng_());
  }
  void real(std::string_view name, double& value) override { value = static_cast<double>(next(name)) / 7; }
  void integers(std::string_view name, Ints& value) override { value = {INT64_MIN, next(name), INT64_MAX}; }
  void reals(std::string_view name, std::vector<double>& value) override {
    value = {static_cast<double>(next(name)), 1e-300};
  }
  // Most text is an enumerator's name, which only some values are valid for.
  void text(std::string_view name, std::string& /*value*/) override { next(name); }
  void graph(std::string_view name, GraphPtr& value) override { value = nested_ifs(static_cast<int>(next(name) % 2)); }

  int64_t next(std::string_view name) {
    EXPECT_TRUE(names.emplace(name).second) << "two attributes are named " << name;
    return random_int(rng_, 1, 1000);
  }

  Rng& rng_;
};

TEST(Attributes, ThoseOfEveryOperatorSurvive) {
  Rng rng(1);
  for (const Op& defaults : all_ops()) {
    Scrambler scrambler(rng);
    const Op written = defaults.visit(scrambler);
    flatbuffers::FlatBufferBuilder builder;
    int subgraphs = 0;
    builder.Finish(artifact::encode_attributes(written, builder, [&](const Graph&) {
      ++subgraphs;
      return flatbuffers::Offset<stored::Graph>(builder.EndTable(builder.StartTable()));
    }));
    const auto& attributes = *flatbuffers::GetRoot<artifact::Attributes>(builder.GetBufferPointer());
    artifact::Copier copy(builder.GetSize());
    const Op read = artifact::decode_attributes(*find_op(written.name()), attributes, copy, [&](const stored::Graph&) {
      --subgraphs;
      return nested_ifs(0);
    });
    EXPECT_EQ(to_string(read), to_string(written));
    EXPECT_EQ(attributes.size(), scrambler.names.size());
    EXPECT_EQ(subgraphs, 0);
  }
}

TEST(Attributes, AMissingOneKeepsItsDefault) {
  EXPECT_EQ(to_string(stored_and_read(with_attribute("beta", 2.5))), to_string(Op(Unary{.beta = 2.5})));
}

TEST(Attributes, WhatIsUnknownIsNamed) {
  EXPECT_TRUE(
      fails_with([] { stored_and_read(with_attribute("gamma", 1.0)); }, "attribute 'gamma' of Unary is unknown"));
  EXPECT_TRUE(fails_with([] { stored_and_read(with_attribute("kind", std::string("Zeta"))); }, "'kind' is 'Zeta'"));
  EXPECT_TRUE(
      fails_with([] { stored_and_read(with_attribute("alpha", Ints{1})); }, "'alpha' has a value of the wrong"));
  EXPECT_TRUE(
      fails_with([] { stored_and_read(Teleport{with_attribute("a", 1.0)}); }, "operator 'Teleport' is unknown"));
}

}  // namespace
}  // namespace plumb::test
