#include "tools/cli/completion.h"

#include <algorithm>

#include "compiler/files/text.h"
#include "compiler/pipeline/pixel_formats.h"
#include "compiler/quantize/quantizer.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb::cli {
namespace {

/// What may stand for a value: one of some words, a path, or anything.
struct Suggestions {
  std::string words;  ///< With blanks between them.
  bool paths = false;
};

std::string replaced(std::string_view text, std::string_view characters, std::string_view before, bool keep) {
  std::string result;
  for (const char character : text) {
    const bool found = characters.find(character) != std::string_view::npos;
    if (found) result += before;
    if (!found || keep) result += character;
  }
  return result;
}

std::string escaped(std::string_view text, std::string_view special) { return replaced(text, special, "\\", true); }

/// For all three shells.
std::string quoted(std::string_view text) { return "'" + replaced(text, "'", "'\\''", false) + "'"; }

template <class Enum>
std::string words_of() {
  const std::span<const std::string_view> names = enum_names(Enum());
  return join(std::vector<std::string>(names.begin(), names.end()), " ");
}

Suggestions suggestions_for(const FlagHelp& flag) {
  for (const char* kind : {"FILE", "DIR", "DATA", "SOURCE", "OUT."}) {
    if (flag.value.find(kind) != std::string::npos) return {.paths = true};
  }
  if (flag.value.find('|') != std::string::npos) return {replaced(flag.value, "|", " ", false)};
  const std::string name = flag.names.empty() ? "" : flag.names.back();
  if (name == "--backend") return {"cpu reference vulkan opencl"};
  if (name == "--io") return {"int8 int8-inputs int8-outputs float"};
  if (name == "--calibration-method") return {words_of<CalibrationMethod>()};
  if (name == "--input-format") return {words_of<PixelFormat>()};
  return {};
}

std::string flag_names(const std::vector<FlagHelp>& flags) {
  std::vector<std::string> names;
  for (const FlagHelp& flag : flags) names.insert(names.end(), flag.names.begin(), flag.names.end());
  return join(names, " ");
}

std::string bash_assignment(const FlagHelp& flag) {
  const Suggestions suggestions = suggestions_for(flag);
  return suggestions.paths ? "paths=1" : "words=" + quoted(suggestions.words);
}

std::string bash_case(const CommandHelp& command) {
  std::string values;
  std::string positional;
  for (const FlagHelp& flag : command.flags) {
    if (flag.names.empty()) {
      positional = bash_assignment(flag);
    } else if (!flag.value.empty()) {
      values += format("      {},*) {} ;;\n", join(flag.names, ",* | "), bash_assignment(flag));
    }
  }
  return format("    *,{}) case $previous,$current in\n{}      *,-*) words={} ;;\n      *) {} ;;\n    esac ;;\n",
                command.name, values, quoted(flag_names(command.flags)), positional);
}

std::string bash_script(const ProgramHelp& program) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : program.commands) {
    names += command.name + " ";
    cases += bash_case(command);
  }
  return format(R"sh(_plumb() {{
  local current=$2 previous=$3 words= paths=
  # Bash splits words at =, as in --flag=VALUE and -i NAME=FILE.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ ${{COMP_WORDS[COMP_CWORD]}} == = || $3 == = ]] && [[ $previous != -* ]] && return
  case $COMP_CWORD,${{COMP_WORDS[1]}} in
    1,*) words={} ;;
{}  esac
  [[ $paths ]] && return
  compopt +o default
  local last=${{current##*,}}
  COMPREPLY=($(compgen -P "${{current%"$last"}}" -W "$words" -- "$last"))
}}
complete -o default -F _plumb plumb
)sh",
                quoted(names + flag_names(program.flags)), cases);
}

std::string zsh_action(const FlagHelp& flag) {
  const Suggestions suggestions = suggestions_for(flag);
  const std::string action = suggestions.paths           ? "{compset -P '*='; _files}"
                             : suggestions.words.empty() ? " "
                                                         : "_sequence compadd - " + suggestions.words;
  return format(":{}:{}", escaped(flag.value, ":"), action);
}

std::string zsh_arguments(const std::vector<FlagHelp>& flags) {
  std::string call = "_arguments";
  for (const FlagHelp& flag : flags) {
    if (flag.names.empty()) call += " \\\n      " + quoted("*" + zsh_action(flag));
    for (const std::string& name : flag.names) {
      const bool is_switch = flag.value.empty();
      call += " \\\n      " + quoted(format("*{}{}[{}]{}", name, is_switch || !name.starts_with("--") ? "" : "=",
                                            escaped(flag.text, "[]\\"), is_switch ? "" : zsh_action(flag)));
    }
  }
  return call;
}

std::string zsh_script(const ProgramHelp& program) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : program.commands) {
    names += format("    {}\n", quoted(command.name + ":" + command.text));
    cases += format("    {}) {} ;;\n", command.name, zsh_arguments(command.flags));
  }
  return format(R"sh(#compdef plumb
_plumb() {{
  local -a subcommands=(
{}  )
  if (( CURRENT == 2 )); then
    {} '1:command:{{_describe command subcommands}}'
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
# This file works from $fpath, and also when it is sourced.
if [[ $funcstack[1] == _plumb ]]; then _plumb; else compdef _plumb plumb; fi
)sh",
                names, zsh_arguments(program.flags), cases);
}

std::string fish_lines(const std::string& condition, const std::vector<FlagHelp>& flags) {
  std::string lines;
  for (const FlagHelp& flag : flags) {
    const Suggestions suggestions = suggestions_for(flag);
    lines += "complete -c plumb -n " + quoted(condition);
    for (const std::string& name : flag.names) {
      lines += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    if (!flag.names.empty() && !flag.value.empty()) lines += " -r";
    lines += suggestions.paths ? " -F" : " -f";
    if (!suggestions.words.empty()) lines += " -a " + quoted(suggestions.words);
    lines += " -d " + quoted(flag.text) + "\n";
  }
  return lines;
}

std::string fish_script(const ProgramHelp& program) {
  std::string script = R"sh(function __plumb_command_is
  set -l words (commandline -opc)
  test "$words[2]" = "$argv"
end
complete -c plumb -f
)sh" + fish_lines("__plumb_command_is", program.flags);
  for (const CommandHelp& command : program.commands) {
    script += format("complete -c plumb -n __plumb_command_is -a {} -d {}\n", command.name, quoted(command.text));
    script += fish_lines("__plumb_command_is " + command.name, command.flags);
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const ProgramHelp& program) {
  const std::string name = lowercase(shell);
  if (name == "bash") return bash_script(program);
  if (name == "zsh") return zsh_script(program);
  if (name == "fish") return fish_script(program);
  fail(ErrorCode::InvalidArgument, "there is no completion for '{}'; give bash, zsh or fish", shell);
}

}  // namespace plumb::cli
