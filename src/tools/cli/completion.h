#pragma once

#include <string>
#include <vector>

namespace plumb::cli {

/// A flag, or a positional argument, as `--help` shows it.
struct FlagHelp {
  std::vector<std::string> names;  ///< With their dashes, the long one last. None for a positional argument.
  std::string value;               ///< Such as "FILE.json" or "fp32|fp16". Empty for a switch.
  std::string text;
};

struct CommandHelp {
  std::string name;
  std::string text;
  std::vector<FlagHelp> flags;
};

struct ProgramHelp {
  std::vector<FlagHelp> flags;
  std::vector<CommandHelp> commands;
};

/// The script with which `shell` completes a command line. Throws for an unknown shell.
std::string completion_script(const std::string& shell, const ProgramHelp& program);

}  // namespace plumb::cli
