#include "tools/remote/board.h"

#include <algorithm>

#include "compiler/files/folder.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/paths.h"
#include "plumb/version.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/program.h"
#include "tools/command/console.h"

namespace plumb::remote {
namespace {

constexpr std::string_view greeting = "plumb-target ";

// The user's login shell may be any, so this is one line in single quotes, with no backslash. Nothing from the user is
// in it. The host waits for each answer, so `head` cannot read too far.
constexpr std::string_view script = R"(
cache=${PLUMB_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/plumb}/target;
umask 077;
mkdir -p "$cache" && cd "$cache" || exit 1;
runs() { "./$1" --version </dev/null >/dev/null 2>&1; };
take() {
  echo send;
  head -c "$2" >"$1.$$" && [ $(wc -c <"$1.$$") -eq "$2" ] && chmod +x "$1.$$" && mv -f "$1.$$" "$1" ||
    { rm -f "$1.$$"; exit 1; };
  runs "$1";
};
echo;
echo plumb-target $(uname -s) $(uname -m);
while read -r hash size; do
  if runs "$hash" || take "$hash" "$size"; then
    touch "$hash";
    echo ready;
    work=$(mktemp -d run.XXXXXX) || exit 1;
    "./$hash" --serve-target "$work";
    status=$?;
    rm -rf "$work";
    exit $status;
  fi;
  echo unfit;
done)";

/// The preset that builds for what `uname -m` prints.
std::string preset_for(std::string_view processor) {
  if (processor == "arm64") return "aarch64";
  if (processor == "armv7l" || processor == "armv8l") return "armv7";
  return std::string(processor);
}

std::string find_processor(Wire& wire) {
  // A start-up file may print things of its own first.
  constexpr int most_lines = 10'000;
  for (int i = 0; i < most_lines; ++i) {
    const std::string line = wire.receive_line();
    if (!line.starts_with(greeting)) continue;
    const std::vector<std::string_view> words = split(line, " ");
    if (words.size() != 3 || words[1] != "Linux" || words[2].find_first_of("./") != std::string_view::npos)
      fail(ErrorCode::Unsupported, "a target runs Linux, but this one is '{}'", line.substr(greeting.size()));
    return std::string(words[2]);
  }
  fail(ErrorCode::Io, "its shell does not run commands");
}

/// The dynamic one first, since only that can load a GPU's driver.
std::vector<std::string> commands_for(const std::string& processor) {
  const std::string preset = preset_for(processor);
  const std::string above = folder_of(folder_of(program_path()));
  std::vector<std::string> folders = {format("{}/libexec/plumb/{}", above, preset),
                                      format("{}/build-{}", above, preset)};
  if (const auto chosen = environment_variable("PLUMB_TARGET_COMMANDS")) folders = {format("{}/{}", *chosen, preset)};
  std::vector<std::string> commands;
  for (const std::string& folder : folders) {
    for (const char* name : {"/plumb-dynamic", "/plumb"}) {
      if (path_exists(folder + name)) commands.push_back(folder + name);
    }
  }
  if (preset == preset_for(PLUMB_OWN_PROCESSOR)) commands.push_back(program_path());
  if (commands.empty()) {
    fail(ErrorCode::Unsupported,
         "there is no command for its processor, {}, in '{}'; build one with `cmake --preset {} && cmake --build "
         "--preset {}`, or set PLUMB_TARGET_COMMANDS",
         processor, folders.front(), preset, preset);
  }
  return commands;
}

bool offer(Wire& wire, const std::string& command) {
  const SharedBytes file = read_file(command);
  wire.send_raw(format("{} {}\n", hash_name(file.bytes), file.bytes.size()));
  std::string answer = wire.receive_line();
  if (answer == "send") {
    cli::print_note(format("sending the command, {:.1f} MB", static_cast<double>(file.bytes.size()) / 1e6));
    wire.send_raw(as_text(file.bytes));
    answer = wire.receive_line();
  }
  if (answer != "ready") return false;
  if (const std::string theirs = wire.receive_text(); theirs != version())
    fail(ErrorCode::Unsupported, "'{}' is Plumb {}, but this is {}; build it again", command, theirs, version());
  return true;
}

}  // namespace

std::string shell_command() {
  std::string line(script);
  std::ranges::replace(line, '\n', ' ');
  return "exec sh -c '" + line + "'";
}

void start_command(Wire& wire) {
  const std::vector<std::string> commands = commands_for(find_processor(wire));
  if (std::ranges::none_of(commands, [&](const std::string& command) { return offer(wire, command); })) {
    fail(ErrorCode::Unsupported, "it cannot start '{}'; if its home folder forbids programs, set PLUMB_CACHE_DIR there",
         commands.back());
  }
}

std::string hash_name(std::span<const std::byte> content) {
  const std::string print = fingerprint(content);
  return print.substr(print.find(':') + 1);
}

}  // namespace plumb::remote
