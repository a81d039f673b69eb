#include "importers/tflite/custom_operator.h"

#include "importers/custom_node.h"
#include "importers/tflite/custom_options.h"
#include "io/text.h"

namespace plumb::tflite {
namespace {

/// The bytes themselves, and then the settings in them.
std::vector<Attribute> attributes_of(Bytes options) {
  if (options.empty()) return {};
  std::vector<Attribute> attributes = read_custom_options(options);
  attributes.insert(attributes.begin(),
                    {.name = "custom_options", .kind = Attribute::Kind::Text, .text = std::string(as_text(options))});
  return attributes;
}

}  // namespace

Results lower_custom(const TfliteNode& node, std::shared_ptr<const CustomKernel> kernel) {
  Exprs inputs;
  for (size_t i = 0; i < node.input_count(); ++i) inputs.push_back(node.real(i));
  Custom op{.source_op = std::string(node.def().op),
            .attributes = attributes_of(node.def().custom_options),
            .kernel = std::move(kernel)};
  return add_custom_node(node.scope().builder, std::move(op), inputs, node.def().outputs.size());
}

}  // namespace plumb::tflite
