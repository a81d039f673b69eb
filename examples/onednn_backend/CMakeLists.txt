cmake_minimum_required(VERSION 3.18)
project(plumb_onednn LANGUAGES CXX)

find_package(plumb 0.1 REQUIRED COMPONENTS plugin)
find_package(OpenMP REQUIRED)
find_library(DNNL_LIBRARY dnnl)
if(NOT DNNL_LIBRARY)
  message(FATAL_ERROR "oneDNN 2 is missing. On Debian 12: sudo apt-get install libdnnl-dev")
endif()

add_library(plumb_onednn MODULE layer.cc plugin.cc step.cc)
target_compile_features(plumb_onednn PRIVATE cxx_std_20)
target_link_libraries(plumb_onednn PRIVATE plumb::plugin ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
set_target_properties(plumb_onednn PROPERTIES CXX_VISIBILITY_PRESET hidden)
