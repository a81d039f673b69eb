# Apple silicon from another system, with the zig that scripts/install_toolchain.sh installs. On a Mac, use the
# `runtime` preset.
file(GLOB zig ${CMAKE_CURRENT_LIST_DIR}/../../.cache/toolchains/zig/lib/python*/site-packages/ziglang/zig)
if(NOT zig)
  message(FATAL_ERROR "zig is missing. Run: scripts/install_toolchain.sh zig")
endif()
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_CXX_COMPILER ${zig} c++ -target aarch64-macos.13.0)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
# This also takes the place of ccache: zig keeps a cache of its own.
set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_CURRENT_LIST_DIR}/../../scripts/zig_flags.sh)
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL NAMES llvm-install-name-tool llvm-install-name-tool-14 REQUIRED)
