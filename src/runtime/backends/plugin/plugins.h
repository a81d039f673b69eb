#pragma once

#include <span>
#include <string>
#include <vector>

#include "plumb/plugin.h"

namespace plumb::plugin {

/// What some plugins add, checked, and with null for each member that an older plugin lacks. Plugins are never
/// unloaded, so the functions and names stay valid.
struct Plugins {
  std::vector<plumb_plugin_backend> backends;
  std::vector<plumb_plugin_operator> operators;

  /// Throws if `plugin` is malformed, or has a name that is taken. Adding the same plugin again changes nothing.
  void add(const plumb_plugin* plugin);

 private:
  std::vector<const plumb_plugin*> added_;
};

/// Runs the code of these libraries. A path is a file's, never a name to search for. Errors name the file.
Plugins load_plugins(std::span<const std::string> paths);

}  // namespace plumb::plugin
