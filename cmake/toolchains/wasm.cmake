# WebAssembly, with the Emscripten on the path, or else the one that scripts/install_toolchain.sh installs.
find_program(EMCC emcc PATHS ${CMAKE_CURRENT_LIST_DIR}/../../.cache/toolchains/emscripten/bin NO_CMAKE_FIND_ROOT_PATH)
if(NOT EMCC)
  message(FATAL_ERROR "Emscripten 4 is missing. Put it on the path, or run: scripts/install_toolchain.sh emscripten")
endif()
# The node beside it is new enough for relaxed SIMD.
cmake_path(GET EMCC PARENT_PATH programs)
find_program(CMAKE_CROSSCOMPILING_EMULATOR node HINTS ${programs} NO_CMAKE_FIND_ROOT_PATH)
file(REAL_PATH ${EMCC} emcc)
cmake_path(GET emcc PARENT_PATH emscripten)
include(${emscripten}/cmake/Modules/Platform/Emscripten.cmake)
