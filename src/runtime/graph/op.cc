#include "runtime/graph/op.h"

#include "runtime/core/check.h"
#include "runtime/core/convert.h"

namespace plumb {
namespace {

class FieldPrinter final : public FieldVisitor {
 public:
  std::string printed;

 private:
  void integer(std::string_view name, int64_t& value) override { print(name, value); }
  void real(std::string_view name, double& value) override { print(name, value); }
  void integers(std::string_view name, Ints& value) override { print(name, value); }
  void text(std::string_view name, std::string& value) override { print(name, value); }
  void reals(std::string_view name, std::vector<double>& value) override {
    std::string list;
    for (const double number : value) list += format("{}{}", list.empty() ? "" : ",", number);
    print(name, "[" + list + "]");
  }

  void print(std::string_view name, const auto& value) {
    printed += format("{}{}={}", printed.empty() ? "" : ", ", name, value);
  }
};

}  // namespace

const Type& Operands::operator[](size_t i) const {
  require(has(i), "input {} is missing", i);
  return *operands_[i].type;
}

std::optional<Ints> Operands::ints(size_t i) const {
  require(is_integer((*this)[i].dtype), "input {} must hold integers, but is {}", i, (*this)[i]);
  if (value(i) == nullptr) return std::nullopt;
  return to_ints(*value(i));
}

const Tensor& Inputs::operator[](size_t i) const {
  require(has(i), "input {} is missing", i);
  return tensors_[i];
}

std::vector<Tensor> Op::evaluate(std::span<const Tensor> inputs, Draw draw) const {
  Types input_types(inputs.size());
  std::vector<Operands::Operand> operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    input_types[i] = Type::of(inputs[i]);
    operands[i] = {&input_types[i], &inputs[i]};
  }
  Types types = infer(Operands(operands));
  std::vector<Tensor> outputs(types.size());
  bool anything_to_compute = false;
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].is_static()) outputs[i] = Tensor::uninitialized(types[i].dtype, std::move(*types[i].shape));
    anything_to_compute = anything_to_compute || !outputs[i] || outputs[i].size() > 0;
  }
  if (anything_to_compute) self_->reference(Inputs(inputs, draw), outputs);
  return outputs;
}

std::string to_string(const Op& op) {
  FieldPrinter printer;
  op.visit(printer);
  return format("{}({})", op.name(), printer.printed);
}

}  // namespace plumb
