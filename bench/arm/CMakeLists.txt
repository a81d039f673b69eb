add_executable(bench_arm runner.cc)
target_link_libraries(bench_arm PRIVATE plumb_session)
add_executable(bench_arm_decode decode_runner.cc)
target_link_libraries(bench_arm_decode PRIVATE plumb_session)
set_target_properties(bench_arm bench_arm_decode PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT CMAKE_CROSSCOMPILING)
  # emulator.py compiles the plugin that it loads. This puts it before the compiler's warnings and clang-tidy.
  add_library(bench_arm_plugin OBJECT count_loops.cc)
endif()
