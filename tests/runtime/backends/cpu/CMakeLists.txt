plumb_test(cpu USES plumb_cpu plumb_passes)

# AVX-512 through SIMDe, so that its header and 16-lane logic are tested on any x86 machine. It compiles slowly, and
# adds nothing to a search for races.
if(TARGET plumb_kernels_avx512 AND NOT PLUMB_SANITIZE STREQUAL thread AND NOT CMAKE_CROSSCOMPILING)
  plumb_kernels(emulated_avx512 avx512.h -DPLUMB_EMULATE_ISA -O1 -Wno-psabi)
  target_sources(test_cpu PRIVATE $<TARGET_OBJECTS:plumb_kernels_emulated_avx512>)
  plumb_integer_kernels(test_cpu emulated_vnni avx2.h -DPLUMB_VNNI -DPLUMB_EMULATE_ISA -mavx2 -O1)
  target_compile_definitions(test_cpu PRIVATE PLUMB_HAS_EMULATED_AVX512)
endif()

if(TARGET plumb_kernels_relaxed)
  add_executable(test_relaxed $<TARGET_OBJECTS:test_cpu>)
  target_link_libraries(test_relaxed PRIVATE plumb_kernels_relaxed $<TARGET_PROPERTY:test_cpu,LINK_LIBRARIES>)
  add_test(NAME relaxed COMMAND test_relaxed)
endif()
