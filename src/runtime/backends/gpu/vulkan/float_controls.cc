#include "runtime/backends/gpu/vulkan/float_controls.h"

#include <array>
#include <bit>

namespace plumb::gpu::vulkan {
namespace {

// From the SPIR-V specification.
constexpr size_t header_words = 5;
constexpr uint32_t op_extension = 10;
constexpr uint32_t op_entry_point = 15;
constexpr uint32_t op_execution_mode = 16;
constexpr uint32_t op_capability = 17;
constexpr uint32_t float16_capability = 9;
constexpr uint32_t preserve_capability = 4466;
constexpr uint32_t preserve_mode = 4461;

constexpr uint32_t opening(uint32_t opcode, uint32_t words) { return words << 16 | opcode; }

}  // namespace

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

}  // namespace plumb::gpu::vulkan
