#pragma once

// What a selective build keeps. Code asks at compile time, and the linker then drops whatever only a dropped part uses.

#include <string_view>

namespace plumb {
namespace detail {

/// Each word of `list` has a comma on both sides.
constexpr bool is_listed(std::string_view word, std::string_view list) {
  for (size_t at = list.find(word, 1); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (list[at - 1] == ',' && list[at + word.size()] == ',') return true;
  }
  return false;
}

}  // namespace detail

/// The parts are those of `parts_needed`: each operator, and some families of CPU steps.
#ifdef PLUMB_ONLY_PARTS
constexpr bool is_selective_build = true;
constexpr bool has_part(std::string_view part) { return detail::is_listed(part, PLUMB_ONLY_PARTS); }
#else
constexpr bool is_selective_build = false;
constexpr bool has_part(std::string_view /*part*/) { return true; }
#endif

#ifdef PLUMB_ONLY_ISAS
constexpr bool has_isa(std::string_view isa) { return detail::is_listed(isa, PLUMB_ONLY_ISAS); }
#else
constexpr bool has_isa(std::string_view /*isa*/) { return true; }
#endif

#ifdef PLUMB_WITHOUT_PLUGINS
constexpr bool has_plugins = false;
#else
constexpr bool has_plugins = true;
#endif

#ifdef PLUMB_WITHOUT_TRACING
constexpr bool has_tracing = false;
#else
constexpr bool has_tracing = true;
#endif

}  // namespace plumb
