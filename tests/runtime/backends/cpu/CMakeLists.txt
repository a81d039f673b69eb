plumb_test(cpu USES plumb_cpu plumb_passes)

# AVX-512 through SIMDe, so that its header and 16-lane logic are tested on any x86 machine. It compiles slowly, and
# adds nothing to a search for races.
if(TARGET plumb_kernels_avx512 AND NOT PLUMB_SANITIZE STREQUAL thread AND NOT CMAKE_CROSSCOMPILING)
  plumb_kernels(emulated_avx512 avx512.h -DPLUMB_EMULATE_ISA -O1 -Wno-psabi)
  target_sources(test_cpu PRIVATE $<TARGET_OBJECTS:plumb_kernels_emulated_avx512>)
  plumb_integer_kernels(test_cpu emulated_vnni avx2.h -DPLUMB_VNNI -DPLUMB_EMULATE_ISA -mavx2 -O1)
  target_compile_definitions(test_cpu PRIVATE PLUMB_HAS_EMULATED_AVX512)
endif()
