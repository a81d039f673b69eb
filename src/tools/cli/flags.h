#pragma once

// The flags that several commands share. Only flags.cc and arguments.cc include this, since CLI11 is slow to compile.

#include <CLI/CLI.hpp>

#include "tools/command/options.h"

namespace plumb::cli {

constexpr const char* input_group = "Inputs";

/// Each use of the flag takes one word, so that the model may follow it.
CLI::Option* add_repeatable(CLI::App& app, const std::string& flag, std::vector<std::string>& words,
                            const std::string& help);
/// An empty word, as from an unset shell variable, must not pass for a flag that was left out.
CLI::Option* add_word(CLI::App& app, const std::string& flag, std::string& word, const std::string& type,
                      const std::string& help);

template <class Integer>
CLI::Option* add_count(CLI::App& app, const std::string& flag, Integer& count, int lowest, int highest,
                       const std::string& help) {
  const auto check = [=](const std::string& word) -> std::string {
    const bool digits = !word.empty() && word.size() < 10 && word.find_first_not_of("0123456789") == std::string::npos;
    if (digits && std::stoi(word) >= lowest && std::stoi(word) <= highest) return "";
    return "'" + word + "' is not a whole number from " + std::to_string(lowest) + " to " + std::to_string(highest);
  };
  const auto store = [&count](const std::string& word) { count = std::stoi(word); };
  return app.add_option_function<std::string>(flag, store, help)->check(check)->type_name("N");
}

void add_selection_flags(CLI::App& app, Options& options);
void add_model(CLI::App& app, Options& options);
void add_image_flags(CLI::App& app, Options& options);
void add_stream_flag(CLI::App& app, Options& options);
void add_target_flag(CLI::App& app, Options& options);
void add_report_flag(CLI::App& app, Options& options);
/// The model, its inputs and how it is executed.
void add_running_flags(CLI::App& app, Options& options,
                       const std::string& backend_help = "Backends in order of preference (default: cpu)");
/// The same in Arm NN's spelling.
void add_arm_nn_flags(CLI::App& app, Options& options);

}  // namespace plumb::cli
