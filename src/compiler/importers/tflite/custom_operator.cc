#include "compiler/importers/tflite/custom_operator.h"

#include "compiler/files/text.h"
#include "compiler/importers/custom_node.h"
#include "compiler/importers/tflite/custom_options.h"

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
