// A qemu plugin that splits what a thread executes between two getppid calls into loops, and counts each.
//
// Blocks go on a stack as they run. One that is already there closes a loop, which is counted and taken off, so an
// outer loop keeps one pass through each of its inner loops. Every executed block lands in exactly one loop.
//
// The file named by out=PATH gets these lines:
//   block ID ADDRESS CODE SYMBOL   before the first use of ID; address and code are in hexadecimal
//   loop COUNT ID...
//   end                            after each marked region

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

// No package has qemu's header. These are from version 4 of its plugin interface.
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;
using OnSyscall = void(uint64_t, unsigned, int64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                       uint64_t, uint64_t);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, OnSyscall* callback);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_plugin_tb* tb, void (*callback)(unsigned, void*), int flags, void* data);
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb* tb);
uint64_t qemu_plugin_tb_vaddr(const qemu_plugin_tb* tb);
qemu_plugin_insn* qemu_plugin_tb_get_insn(const qemu_plugin_tb* tb, size_t index);
size_t qemu_plugin_insn_data(const qemu_plugin_insn* insn, void* destination, size_t bytes);
const char* qemu_plugin_insn_symbol(const qemu_plugin_insn* insn);
}

namespace {

constexpr int64_t kGetppid = 173;
constexpr size_t kInstructionBytes = 4;

struct Block {
  size_t id = 0;
  uint64_t address = 0;
  std::vector<uint8_t> code;
  std::string symbol;
  bool on_stack = false;
  bool written = false;
};

using Loop = std::vector<Block*>;

std::FILE* out = nullptr;
std::mutex translating;
// By address and code, because qemu may translate a block again. Never freed: other threads run until the exit.
auto& blocks = *new std::map<std::pair<uint64_t, std::vector<uint8_t>>, Block>;

// Only the marked thread touches what follows it.
thread_local bool marked = false;
Loop stack;
std::map<Loop, uint64_t> counts;
auto latest = counts.end();

void count(Loop::iterator first) {
  // A loop usually follows itself, which saves the search.
  if (latest == counts.end() || !std::equal(first, stack.end(), latest->first.begin(), latest->first.end())) {
    latest = counts.try_emplace(Loop(first, stack.end())).first;
  }
  ++latest->second;
  for (auto block = first; block != stack.end(); ++block) (*block)->on_stack = false;
  stack.erase(first, stack.end());
}

void on_execute(unsigned /*thread*/, void* data) {
  if (!marked) return;
  auto* block = static_cast<Block*>(data);
  if (block->on_stack) count(std::find(stack.rbegin(), stack.rend(), block).base() - 1);
  block->on_stack = true;
  stack.push_back(block);
}

void write_once(Block& block) {
  if (std::exchange(block.written, true)) return;
  std::fprintf(out, "block %zu %" PRIx64 " ", block.id, block.address);
  for (const uint8_t byte : block.code) std::fprintf(out, "%02x", byte);
  std::fprintf(out, " %s\n", block.symbol.c_str());
}

void write_region() {
  if (!stack.empty()) count(stack.begin());
  for (const auto& [loop, passes] : counts) {
    for (Block* block : loop) write_once(*block);
    std::fprintf(out, "loop %" PRIu64, passes);
    for (const Block* block : loop) std::fprintf(out, " %zu", block->id);
    std::fputc('\n', out);
  }
  std::fputs("end\n", out);
  std::fflush(out);
  counts.clear();
  latest = counts.end();
}

void on_syscall(uint64_t /*id*/, unsigned /*thread*/, int64_t number, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                uint64_t, uint64_t, uint64_t) {
  if (number != kGetppid) return;
  if (marked) write_region();
  marked = !marked;
}

void on_translate(uint64_t /*id*/, qemu_plugin_tb* tb) {
  const uint64_t address = qemu_plugin_tb_vaddr(tb);
  std::vector<uint8_t> code(qemu_plugin_tb_n_insns(tb) * kInstructionBytes);
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); ++i) {
    qemu_plugin_insn_data(qemu_plugin_tb_get_insn(tb, i), &code[i * kInstructionBytes], kInstructionBytes);
  }
  const char* symbol = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(tb, 0));
  const std::lock_guard lock(translating);
  const Block block = {.id = blocks.size(), .address = address, .code = code, .symbol = symbol ? symbol : "?"};
  Block& stored = blocks.try_emplace({address, code}, block).first->second;
  qemu_plugin_register_vcpu_tb_exec_cb(tb, on_execute, /*flags=*/0, &stored);
}

}  // namespace

extern "C" {

int qemu_plugin_version = 4;

int qemu_plugin_install(uint64_t id, const void* /*info*/, int argc, char** argv) {
  const std::string_view option = "out=";
  if (argc != 1 || !std::string_view(argv[0]).starts_with(option)) return 1;
  out = std::fopen(argv[0] + option.size(), "w");
  if (out == nullptr) return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
  return 0;
}
}
