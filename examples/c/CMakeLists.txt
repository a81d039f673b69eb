cmake_minimum_required(VERSION 3.18)
project(classify LANGUAGES C)

find_package(plumb 0.1 REQUIRED COMPONENTS runtime)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

add_executable(classify classify.c)
target_compile_features(classify PRIVATE c_std_99)
target_link_libraries(classify PRIVATE plumb::runtime PkgConfig::stb)
