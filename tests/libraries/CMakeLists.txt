# These programs see only what a user has: the public headers and the shared libraries.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(run_artifact run_artifact.cc)
target_link_libraries(run_artifact PRIVATE plumb_shared)

if(tests_everything)
  add_executable(test_libraries libraries_test.cc)
  target_link_libraries(test_libraries PRIVATE plumb_shared plumb_compiler_shared GTest::gtest_main)
  add_test(NAME libraries COMMAND test_libraries WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

# The runtime as -DPLUMB_GPU=OFF gives it, linked from this build's objects so that a test can weigh it.
add_library(plumb_cpu_only SHARED ${PROJECT_SOURCE_DIR}/src/runtime/session/gpu.cc $<TARGET_OBJECTS:plumb_core>
            "$<FILTER:$<TARGET_OBJECTS:plumb_session>,EXCLUDE,/gpu[.]cc[.]o$>")
target_compile_options(plumb_cpu_only PRIVATE -O2 -UPLUMB_HAS_GPU)
target_link_libraries(plumb_cpu_only PRIVATE plumb_session)
target_link_options(plumb_cpu_only PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
