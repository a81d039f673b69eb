if(CMAKE_CROSSCOMPILING)
  # Debian has GoogleTest built only for the build machine.
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  add_subdirectory(/usr/src/googletest googletest SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()

add_subdirectory(../bench/costs costs)
if(PLUMB_COMPILER)
  add_subdirectory(../bench/planning planning)
endif()
add_subdirectory(../bench/arm arm)

# Tests spend their time in the library, so they are compiled for a quick build.
add_compile_options(-O0)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(plumb_test_support STATIC ${support_sources})
target_include_directories(plumb_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plumb_test_support PUBLIC plumb_ops GTest::gtest)

# Makes the program test_<name> from the *_test.cc files in and below the current folder.
function(plumb_test name)
  cmake_parse_arguments(TEST "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${TEST_USES} plumb_test_support GTest::gtest_main)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

plumb_add_folders(runtime ${runtime_layers})
plumb_add_folders(. libraries)
if(PLUMB_COMPILER)
  plumb_add_folders(compiler ${compiler_layers})
  plumb_add_folders(tools ${tools_layers})
  plumb_add_folders(. fuzz)
endif()
