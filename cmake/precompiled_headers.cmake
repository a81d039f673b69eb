# Parsing the common headers takes a third of most files' time. A release makes many builds for other systems, so those
# parse them once. This machine's build does not, and so finds a missing #include.
if(NOT CMAKE_CROSSCOMPILING OR APPLE OR optimizes_for_size OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
elseif(CCACHE AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  # Without this, ccache keeps nothing that uses a precompiled header.
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()

set(common_headers <algorithm> <array> <bit> <cmath> <cstring> <functional> <map> <memory> <numeric> <optional> <set>
                   <span> <string> <unordered_map> <vector> ${PROJECT_SOURCE_DIR}/src/runtime/core/check.h)

# Gives `target`, which is compiled with -<level>, the common headers precompiled.
function(plumb_precompile target level)
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  set(owner plumb_headers_${level})
  if(NOT TARGET ${owner})
    file(CONFIGURE OUTPUT ${owner}.cc CONTENT "")
    add_library(${owner} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${owner}.cc)
    target_include_directories(${owner} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(${owner} PRIVATE -${level})
    target_precompile_headers(${owner} PRIVATE ${common_headers})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
  cmake_language(EVAL CODE "cmake_language(DEFER CALL plumb_skip_sources_with_own_flags ${target})")
endfunction()

function(plumb_skip_sources_with_own_flags target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]cc$")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    get_source_file_property(flags ${source} COMPILE_OPTIONS)
    if(flags)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()
