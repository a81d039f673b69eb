cmake_minimum_required(VERSION 3.25)

file(STRINGS include/plumb/version.h version_line REGEX "define PLUMB_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
if(SKBUILD)
  include(python/build_dependencies.cmake)
endif()
project(plumb VERSION ${version} LANGUAGES CXX)

option(PLUMB_COMPILER "Build the importers and the command, not only the runtime" ON)
option(PLUMB_GPU "Build the Vulkan and OpenCL backends" ON)
option(PLUMB_PYTHON "Build the Python package" OFF)
option(PLUMB_TESTS "Build the tests" ON)
option(PLUMB_WERROR "Treat warnings as errors" OFF)
set(PLUMB_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain_flags.cmake)
include(cmake/layers.cmake)

# The three wings. A layer uses only those listed before it.
set(runtime_layers core platform graph ops artifact plan backends/reference backends/cpu backends/gpu backends/plugin
                   session)
set(compiler_layers files importers passes exporters quantize pipeline)
set(tools_layers inputs measure verify report api command vendors cli)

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
include(cmake/shared_libraries.cmake)
# A wheel holds only the Python package.
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(PLUMB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
