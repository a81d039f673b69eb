#include "runtime/backends/gpu/vulkan/spirv.h"

#include <array>
#include <bit>
#include <map>
#include <string_view>
#include <utility>

#include "runtime/core/check.h"

namespace plumb::gpu::vulkan {
namespace {

// From the SPIR-V specification.
constexpr size_t header_words = 5;
constexpr size_t id_bound_word = 3;
constexpr uint32_t op_extension = 10;
constexpr uint32_t op_entry_point = 15;
constexpr uint32_t op_execution_mode = 16;
constexpr uint32_t op_capability = 17;
constexpr uint32_t float16_capability = 9;
constexpr uint32_t preserve_capability = 4466;
constexpr uint32_t preserve_mode = 4461;
constexpr uint32_t op_type_bool = 20;
constexpr uint32_t op_type_int = 21;
constexpr uint32_t op_constant_true = 41;
constexpr uint32_t op_constant_false = 42;
constexpr uint32_t op_constant = 43;
constexpr uint32_t op_constant_composite = 44;
constexpr uint32_t op_spec_constant_true = 48;
constexpr uint32_t op_spec_constant_composite = 51;
constexpr uint32_t op_spec_constant_op = 52;
constexpr uint32_t op_decorate = 71;
constexpr uint32_t spec_id_decoration = 1;
enum ConstantOperation : uint32_t {
  IAdd = 128,
  ISub = 130,
  IMul = 132,
  SDiv = 135,
  LogicalOr = 166,
  LogicalAnd,
  LogicalNot,
  Select,
  IEqual,
  INotEqual,
  SGreaterThan = 173,
  SGreaterThanEqual = 175,
  SLessThan = 177,
  SLessThanEqual = 179,
  ShiftRightArithmetic = 195,
  BitwiseOr = 197,
  BitwiseAnd = 199,
};
constexpr uint32_t row_major = 0;
constexpr uint32_t subgroup_scope = 3;
constexpr uint32_t nvidia_matrix_capability = 5357;
constexpr uint32_t khronos_matrix_capability = 6022;
/// Each dialect numbers its instructions in this order, from its own first.
enum MatrixInstruction : uint32_t { MatrixType, MatrixLoad, MatrixStore, MatrixProduct };
constexpr uint32_t first_nvidia_instruction = 5358;
constexpr uint32_t first_khronos_instruction = 4456;

constexpr uint32_t opening(uint32_t opcode, uint32_t words) { return words << 16 | opcode; }

/// On scalars, with 0 and 1 for booleans.
int evaluate(uint32_t operation, std::array<int, 3> operands) {
  const auto [a, b, c] = operands;
  switch (operation) {
    case IAdd: return a + b;
    case ISub: return a - b;
    case IMul: return a * b;
    case SDiv: return b == 0 ? 0 : a / b;
    case LogicalOr:
    case BitwiseOr: return a | b;
    case LogicalAnd:
    case BitwiseAnd: return a & b;
    case LogicalNot: return a ^ 1;
    case Select: return a != 0 ? b : c;
    case IEqual: return a == b;
    case INotEqual: return a != b;
    case SGreaterThan: return a > b;
    case SGreaterThanEqual: return a >= b;
    case SLessThan: return a < b;
    case SLessThanEqual: return a <= b;
    case ShiftRightArithmetic: return a >> b;
    default: fail(ErrorCode::Internal, "a kernel applies SPIR-V's operation {} to its choices", operation);
  }
}

}  // namespace

std::vector<uint32_t> specialised(std::span<const uint32_t> spirv, std::span<const int> values) {
  std::vector<uint32_t> words(spirv.begin(), spirv.begin() + header_words);
  std::vector<int> constants(spirv[id_bound_word]);
  uint32_t bool_type = 0;
  for (auto rest = spirv.subspan(header_words); !rest.empty(); rest = rest.subspan(rest[0] >> 16)) {
    const uint32_t opcode = rest[0] & 0xffff;
    const uint32_t size = rest[0] >> 16;
    if (opcode == op_type_bool) bool_type = rest[1];
    if (opcode == op_constant_true) constants[rest[2]] = 1;
    if (opcode == op_constant) constants[rest[2]] = static_cast<int>(rest[3]);
    if (opcode == op_spec_constant_op) {
      std::array<int, 3> operands{};
      for (uint32_t i = 4; i < size; ++i) operands.at(i - 4) = constants[rest[i]];
      constants[rest[2]] = evaluate(rest[3], operands);
    }

    if (opcode == op_decorate && rest[2] == spec_id_decoration) {
      constants[rest[1]] = values[rest[3]];
    } else if (opcode < op_spec_constant_true || opcode > op_spec_constant_op || opcode == op_spec_constant_composite) {
      words.push_back(opening(opcode == op_spec_constant_composite ? op_constant_composite : opcode, size));
      words.insert(words.end(), rest.begin() + 1, rest.begin() + size);
    } else if (const auto value = static_cast<uint32_t>(constants[rest[2]]); rest[1] == bool_type) {
      words.insert(words.end(), {opening(value != 0 ? op_constant_true : op_constant_false, 3), rest[1], rest[2]});
    } else {
      words.insert(words.end(), {opening(op_constant, 4), rest[1], rest[2], value});
    }
  }
  return words;
}

std::vector<uint32_t> preserving_special_values(std::span<const uint32_t> spirv) {
  constexpr auto name = std::bit_cast<std::array<uint32_t, 6>>(std::array<char, 24>{"SPV_KHR_float_controls"});
  std::vector<uint32_t> words(spirv.begin(), spirv.begin() + header_words);
  uint32_t previous = op_capability;
  bool has_halves = false;
  for (auto rest = spirv.subspan(header_words); !rest.empty(); rest = rest.subspan(rest[0] >> 16)) {
    const uint32_t opcode = rest[0] & 0xffff;
    // Capabilities come first, then extensions. Execution modes follow the entry point.
    if (previous == op_capability && opcode != op_capability) {
      words.insert(words.end(),
                   {opening(op_capability, 2), preserve_capability, opening(op_extension, 1 + name.size())});
      words.insert(words.end(), name.begin(), name.end());
    }
    words.insert(words.end(), rest.begin(), rest.begin() + (rest[0] >> 16));
    has_halves = has_halves || (opcode == op_capability && rest[1] == float16_capability);
    for (const uint32_t width : {16, 32}) {
      if (opcode == op_entry_point && (width == 32 || has_halves))
        words.insert(words.end(), {opening(op_execution_mode, 4), rest[2], preserve_mode, width});
    }
    previous = opcode;
  }
  return words;
}

std::vector<uint32_t> with_khronos_matrices(std::span<const uint32_t> spirv) {
  constexpr auto name = std::bit_cast<std::array<uint32_t, 7>>(std::array<char, 28>{"SPV_KHR_cooperative_matrix"});
  std::vector<uint32_t> words(spirv.begin(), spirv.begin() + header_words);
  // The ids of new constants, from 0 to `subgroup_scope`.
  const uint32_t zero = spirv[id_bound_word];
  std::map<uint32_t, uint32_t> constants;
  for (auto rest = spirv.subspan(header_words); !rest.empty(); rest = rest.subspan(rest[0] >> 16)) {
    uint32_t opcode = rest[0] & 0xffff;
    std::vector<uint32_t> operands(rest.begin() + 1, rest.begin() + (rest[0] >> 16));
    if (opcode == op_constant) constants[operands[1]] = operands[2];
    if (opcode == op_capability && operands[0] == nvidia_matrix_capability) operands[0] = khronos_matrix_capability;
    if (opcode == op_extension && std::string_view(reinterpret_cast<const char*>(operands.data())).ends_with("_matrix"))
      operands.assign(name.begin(), name.end());
    if (const uint32_t kind = opcode - first_nvidia_instruction; kind <= MatrixProduct) {
      opcode = first_khronos_instruction + kind;
      if (kind == MatrixType)
        operands.push_back(zero + constants.at(std::exchange(operands[2], zero + subgroup_scope)) - 1);
      if (kind == MatrixLoad) operands[4] = std::exchange(operands[3], zero + row_major);
      if (kind == MatrixStore) operands[3] = std::exchange(operands[2], zero + row_major);
    }
    words.push_back(opening(opcode, 1 + operands.size()));
    words.insert(words.end(), operands.begin(), operands.end());
    for (uint32_t value = 0; opcode == op_type_int && value <= subgroup_scope && words[id_bound_word] == zero + value;
         ++value)
      words.insert(words.end(), {opening(op_constant, 4), operands[0], words[id_bound_word]++, value});
  }
  return words;
}

}  // namespace plumb::gpu::vulkan
