cmake_minimum_required(VERSION 3.25)
project(plumb VERSION 0.1.0 LANGUAGES CXX)

option(PLUMB_COMPILER "Build the importers and the command, not only the runtime" ON)
option(PLUMB_TESTS "Build the tests" ON)
option(PLUMB_WERROR "Treat warnings as errors" OFF)

include(cmake/toolchain_flags.cmake)
include(cmake/layers.cmake)

# A layer uses only those listed before it.
set(runtime_layers core graph ops passes artifact runtime backends/reference backends/cpu api)
set(compiler_layers io importers compiler feed measure verify cli)

plumb_add_folders(src ${runtime_layers})
if(PLUMB_COMPILER)
  plumb_add_folders(src ${compiler_layers})
endif()

if(PLUMB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
