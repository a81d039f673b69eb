cmake_minimum_required(VERSION 3.18)
project(boxes LANGUAGES CXX)

find_package(plumb 0.1 REQUIRED COMPONENTS runtime)

add_executable(boxes boxes.cc)
target_link_libraries(boxes PRIVATE plumb::runtime)
