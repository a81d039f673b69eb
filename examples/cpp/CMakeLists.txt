cmake_minimum_required(VERSION 3.18)
project(detect_faces LANGUAGES CXX)

find_package(plumb 0.1 REQUIRED COMPONENTS compiler)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

add_executable(detect_faces main.cc faces.cc photo.cc)
target_link_libraries(detect_faces PRIVATE plumb::compiler PkgConfig::stb)
