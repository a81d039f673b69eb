set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The kernels unroll their own loops, so -O3 would only add size.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_C_FLAGS_RELEASE ${CMAKE_CXX_FLAGS_RELEASE})

# The name that the kernels go by.
if(EMSCRIPTEN)
  set(processor wasm)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(processor x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(processor aarch64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|armv[78]")
  set(processor armv7)
else()
  set(processor other)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
endif()

# Results must not depend on whether a compiler chooses to fuse a multiply with an add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports these inside std::string and std::optional, on correct code.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-psabi)
endif()
if(PLUMB_WERROR)
  add_compile_options(-Werror)
endif()
add_link_options($<IF:$<PLATFORM_ID:Darwin>,-Wl$<COMMA>-dead_strip,-Wl$<COMMA>--gc-sections>)

if(WIN32)
  add_compile_definitions(PLUMB_BUILDING _WIN32_WINNT=0x0A00 NOMINMAX)
  # g++ does not align Windows' stack for the wide vectors that it spills.
  add_compile_options(-Wa,-mbig-obj -Wa,-muse-unaligned-vector-move)
  # As much stack as Linux gives.
  add_link_options(-static -Wl,--stack,8388608)
elseif(ANDROID)
  add_link_options(-Wl,-z,max-page-size=16384)
elseif(EMSCRIPTEN)
  set(features -msimd128 -fwasm-exceptions)
  # The same objects serve the module without threads.
  add_compile_options(${features} -pthread)
  add_link_options(${features} -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=2MB -Wno-pthreads-mem-growth)
  # A higher level runs wasm-opt, and the one that conda-forge pairs with Emscripten is too old for it.
  add_link_options(-O1 -Wno-version-check)
endif()

if(PLUMB_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
  add_compile_options(-fsanitize=${PLUMB_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${PLUMB_SANITIZE})
endif()

find_program(MOLD mold)
if(MOLD AND NOT CMAKE_CROSSCOMPILING AND NOT PLUMB_SANITIZE)
  add_link_options(-fuse-ld=mold)
endif()
