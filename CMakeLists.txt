cmake_minimum_required(VERSION 3.25)

file(STRINGS include/plumb/version.h version_line REGEX "define PLUMB_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
if(SKBUILD)
  include(python/build_dependencies.cmake)
endif()
project(plumb VERSION ${version} LANGUAGES CXX)

include(cmake/options.cmake)
if(PLUMB_OWN_DEPENDENCIES AND PLUMB_COMPILER)
  enable_language(C)
endif()
include(cmake/toolchain_flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/selection.cmake)
include(cmake/precompiled_headers.cmake)
include(cmake/layers.cmake)

# The three wings. A layer uses only those listed before it.
set(runtime_layers core platform graph ops artifact plan backends/reference backends/cpu backends/gpu backends/plugin
                   session)
set(compiler_layers files importers passes exporters quantize decoders compress pipeline)
set(tools_layers inputs measure verify report api command vendors remote cli)

plumb_add_folders(src/runtime ${runtime_layers})
if(PLUMB_COMPILER)
  plumb_add_folders(src/compiler ${compiler_layers})
  plumb_add_folders(src/tools ${tools_layers})
elseif(PLUMB_TESTS)
  # The backends are tested on optimised graphs.
  plumb_add_folders(src/compiler passes)
endif()
if(PLUMB_COMPILER AND PLUMB_PYTHON)
  add_subdirectory(python)
endif()
if(EMSCRIPTEN)
  add_subdirectory(web)
elseif(NOT SKBUILD)
  include(cmake/shared_libraries.cmake)
  include(cmake/install.cmake)
endif()

if(PLUMB_TESTS)
  enable_testing()
  add_subdirectory(tests)
  # Few of them run on another system, so they are built there only by name.
  set_property(DIRECTORY tests PROPERTY EXCLUDE_FROM_ALL ${CMAKE_CROSSCOMPILING})
endif()
