cmake_minimum_required(VERSION 3.18)
project(plumb_snake LANGUAGES C)

find_package(plumb 0.1 REQUIRED COMPONENTS plugin)

add_library(plumb_snake MODULE snake.c)
target_link_libraries(plumb_snake PRIVATE plumb::plugin m)
set_target_properties(plumb_snake PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF C_VISIBILITY_PRESET hidden)
