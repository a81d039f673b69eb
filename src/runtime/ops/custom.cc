#include "runtime/ops/custom.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb {
namespace {

constexpr size_t most_attributes = 1024;

Types decode_types(const Ints& numbers) {
  Types types;
  for (auto next = numbers.begin(); next != numbers.end();) {
    require(numbers.end() - next >= 2, "its output types are cut short");
    const int64_t dtype = *next++;
    const int64_t rank = *next++;
    require(0 <= dtype && dtype < dtype_count && -1 <= rank && rank <= limits::rank && rank <= numbers.end() - next,
            "its output types are not valid");
    Type& type = types.emplace_back(Type{static_cast<DType>(dtype), std::nullopt});
    if (rank < 0) continue;
    type.shape.emplace(next, next + rank);
    next += rank;
    for (const int64_t extent : *type.shape) require(extent >= unknown_dim, "an output has the extent {}", extent);
  }
  require(!types.empty(), "it has no outputs");
  return types;
}

/// Later nodes were built on `declared`, so `type` may only add to it. Returns false if they disagree.
bool merge(Type& type, const Type& declared) {
  if (!type.shape) type.shape = declared.shape;
  if (type.dtype != declared.dtype || (declared.shape && type.rank() != declared.rank())) return false;
  for (int axis = 0; type.shape && axis < declared.rank(); ++axis) {
    int64_t& extent = (*type.shape)[axis];
    if (extent == unknown_dim) extent = declared.dim(axis);
    if (declared.dim(axis) != unknown_dim && extent != declared.dim(axis)) return false;
  }
  return true;
}

}  // namespace

void Attribute::visit_value(FieldVisitor& visit, std::string_view as) {
  if (kind == Kind::Integers) visit(as, integers);
  if (kind == Kind::Reals) visit(as, reals);
  if (kind == Kind::Text) visit(as, text);
}

void Custom::declare_outputs(const Operands& in, size_t count) {
  for (const Type& type : kernel->infer(*this, in, count)) {
    output_types.insert(output_types.end(), {static_cast<int64_t>(type.dtype), type.rank()});
    if (type.shape) output_types.insert(output_types.end(), type.shape->begin(), type.shape->end());
  }
}

void Custom::fail_as_missing() const {
  fail(ErrorCode::Unsupported, "the custom operator '{}' needs its plugin; name that library with --plugin FILE",
       source_op);
}

void Custom::fields(FieldVisitor& visit) {
  visit("operator", source_op);
  visit("output_types", output_types);
  Ints kinds;
  for (const Attribute& attribute : attributes) kinds.push_back(static_cast<int64_t>(attribute.kind));
  visit("kinds", kinds);
  require(kinds.size() <= most_attributes, "it has more than {} attributes", most_attributes);
  attributes.resize(kinds.size());
  for (size_t i = 0; i < kinds.size(); ++i) {
    require(0 <= kinds[i] && kinds[i] <= static_cast<int64_t>(Attribute::Kind::Text), "an attribute has no valid kind");
    Attribute& attribute = attributes[i];
    attribute.kind = static_cast<Attribute::Kind>(kinds[i]);
    visit(format("name_{}", i), attribute.name);
    attribute.visit_value(visit, format("value_{}", i));
  }
}

Types Custom::infer(const Operands& in) const {
  Types declared = decode_types(output_types);
  if (!kernel) return declared;
  Types types = kernel->infer(*this, in, declared.size());
  for (size_t i = 0; i < types.size(); ++i) {
    const Type given = types[i];
    require(merge(types[i], declared[i]), "its plugin makes output {} {}, but the model was built on {}", i, given,
            declared[i]);
  }
  return types;
}

void Custom::reference(const Inputs& in, Outputs out) const {
  if (!kernel) fail_as_missing();
  require(std::all_of(out.begin(), out.end(), [](const Tensor& tensor) { return static_cast<bool>(tensor); }),
          "its plugin leaves the shape of an output unknown, though it has all the inputs");
  kernel->run(*this, in, out);
}

}  // namespace plumb
