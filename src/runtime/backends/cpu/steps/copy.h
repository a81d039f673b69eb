#pragma once

#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// The one strided copy behind all data movement. The views have one shape and type; nothing is emitted if they are
/// the same elements.
void emit_copy(Lowering& plan, const View& from, const View& to);

/// Copies at once, between views whose offsets count from the given addresses.
void copy_now(const Kernels& kernels, const View& from, const std::byte* from_base, const View& to, std::byte* to_base);

/// A dense copy, made now.
Tensor read_view(const RunContext& context, const View& view);

}  // namespace plumb::cpu
