file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cc)
set(PLUMB_KERNEL_SOURCES ${kernel_sources} CACHE INTERNAL "")

# Even a small build keeps its kernels quick. No exception passes through one, so none needs unwinding tables.
function(plumb_keep_quick target)
  if(NOT PLUMB_SANITIZE AND NOT WIN32 AND NOT EMSCRIPTEN AND NOT CMAKE_BUILD_TYPE MATCHES Deb)
    target_compile_options(${target} PRIVATE -fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables)
  endif()
  if(optimizes_for_size)
    target_compile_options(${target} PRIVATE -O2)
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  endif()
endfunction()

# Unrolled loops take minutes to compile with a sanitizer's checks in line. These forms check the same.
function(plumb_instrument_kernels target)
  if(PLUMB_SANITIZE MATCHES fuzzer)
    # No fuzzer runs a kernel, and counting its branches would make the tests crawl.
    target_compile_options(${target} PRIVATE -fno-sanitize=fuzzer-no-link -fsanitize-trap=undefined
                                             -fsanitize-address-outline-instrumentation)
  endif()
endfunction()

# Compiles the kernels into the namespace plumb::cpu::<isa>, as the object library plumb_kernels_<isa>.
function(plumb_kernels isa header)
  add_library(plumb_kernels_${isa} OBJECT ${PLUMB_KERNEL_SOURCES})
  target_include_directories(plumb_kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(plumb_kernels_${isa} PRIVATE PLUMB_ISA=${isa} PLUMB_ISA_HEADER="runtime/backends/cpu/simd/${header}")
  target_compile_options(plumb_kernels_${isa} PRIVATE -fno-math-errno -fno-stack-protector ${ARGN})
  # Otherwise g++ pulls the interleaved chains of a Pack apart again.
  target_compile_options(plumb_kernels_${isa} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  plumb_instrument_kernels(plumb_kernels_${isa})
  plumb_keep_quick(plumb_kernels_${isa})
endfunction()

plumb_kernels(scalar portable.h)
set(isas scalar)
if(processor STREQUAL x86_64)
  target_compile_options(plumb_kernels_scalar PRIVATE -DPLUMB_COMPACT_KERNELS)
  plumb_kernels(avx2 avx2.h -mavx2 -mfma)
  plumb_kernels(avx512 avx512.h -mavx512f -mavx512dq -mfma)
  list(APPEND isas avx2 avx512)
elseif(processor STREQUAL aarch64)
  # Every such processor has NEON, so these serve only as a check.
  target_compile_options(plumb_kernels_scalar PRIVATE -DPLUMB_COMPACT_KERNELS -Os)
  # An out-of-order core loses nothing by a schedule for an in-order one. g++'s first scheduling pass hoists so many
  # loads that the sums spill, and a paired load holds an in-order core up where two single ones can be spread.
  set(neon_flags -mtune=cortex-a55 "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns$<SEMICOLON>-moverride=tune=no_ldp_stp_qregs>")
  plumb_kernels(neon neon.h ${neon_flags})
  plumb_kernels(neon_fp16 neon_fp16.h ${neon_flags} -march=armv8.2-a+fp16)
  file(GLOB fp16_sources CONFIGURE_DEPENDS kernels/fp16/*.cc)
  list(FILTER kernel_sources INCLUDE REGEX "/(arithmetic|gemm|shuffle|window|winograd)\\.cc$")
  set_property(TARGET plumb_kernels_neon_fp16 PROPERTY SOURCES ${kernel_sources} ${fp16_sources})
  foreach(isa neon neon_fp16)
    target_sources(plumb_kernels_${isa} PRIVATE kernels/neon/depthwise.cc kernels/neon/winograd.cc)
  endforeach()
  list(APPEND isas neon neon_fp16)
elseif(processor STREQUAL armv7)
  # g++ keeps float vectors off NEON unless it may flush subnormal numbers. The rest takes all else back.
  set(neon_flags -mfpu=neon -funsafe-math-optimizations -fno-associative-math -fno-reciprocal-math -fsigned-zeros
                 -ftrapping-math)
  plumb_kernels(neon armv7.h ${neon_flags})
  list(APPEND isas neon)
elseif(processor STREQUAL wasm)
  plumb_kernels(simd128 simd128.h -DPLUMB_COMPACT_KERNELS)
  list(APPEND isas simd128)
  # An engine refuses a whole module for one instruction that it lacks, so these cannot be picked in a run. They have the
  # same names, and take the others' place in a program that links them.
  plumb_kernels(relaxed simd128.h -DPLUMB_COMPACT_KERNELS -mrelaxed-simd -UPLUMB_ISA "SHELL:-D PLUMB_ISA=simd128")
endif()

if(NOT EMSCRIPTEN)
  find_package(Threads REQUIRED)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cc steps/*.cc generic/*.cc)
list(TRANSFORM isas REPLACE "(.+)" "$<TARGET_OBJECTS:plumb_kernels_\\1>" OUTPUT_VARIABLE kernel_objects)
add_library(plumb_cpu STATIC ${sources} ${kernel_objects})
# Plain loops, which the compiler turns into vectors.
set_source_files_properties(generic/byte_resize.cc generic/convert.cc generic/elementwise.cc
                            generic/running_sums.cc PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(generic/any_product.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
target_link_libraries(plumb_cpu PUBLIC plumb_plan $<TARGET_NAME_IF_EXISTS:Threads::Threads>)
plumb_precompile(plumb_cpu O2)
include(int8/kernels.cmake)
include(panels/kernels.cmake)
