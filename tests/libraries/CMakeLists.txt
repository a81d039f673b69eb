# These programs see only what a user has: the public headers and the shared libraries.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(run_artifact run_artifact.cc)
target_link_libraries(run_artifact PRIVATE plumb_shared)

if(PLUMB_COMPILER)
  add_executable(test_libraries libraries_test.cc)
  target_link_libraries(test_libraries PRIVATE plumb_shared plumb_compiler_shared GTest::gtest_main)
  add_test(NAME libraries COMMAND test_libraries WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
