function(plumb_add_folders parent)
  foreach(folder ${ARGN})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${parent}/${folder}/CMakeLists.txt)
      add_subdirectory(${parent}/${folder})
    endif()
  endforeach()
endfunction()

# Makes the static library plumb_<name> from every source in and below the current folder, but those whose path matches
# WITHOUT. A SMALL one is optimised for size: the runtime library has a limit, and no run spends its time there.
function(plumb_layer name)
  cmake_parse_arguments(LAYER "SMALL" "WITHOUT" "USES" ${ARGN})
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
  if(LAYER_WITHOUT)
    list(FILTER sources EXCLUDE REGEX ${LAYER_WITHOUT})
  endif()
  add_library(plumb_${name} STATIC ${sources})
  target_include_directories(plumb_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(plumb_${name} PUBLIC ${LAYER_USES})
  if(PLUMB_SANITIZE AND NOT name MATCHES "^(core|graph|ops)$")
    # Optimising instrumented code takes longer than the tests spend in these layers.
    target_compile_options(plumb_${name} PRIVATE -O0)
  elseif(LAYER_SMALL AND NOT PLUMB_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    target_compile_options(plumb_${name} PRIVATE -Os)
    plumb_precompile(plumb_${name} Os)
  else()
    plumb_precompile(plumb_${name} O2)
  endif()
endfunction()

# Compiles a schema with the build machine's flatc. Sources include the result as "<folder>/<stem>_generated.h".
function(plumb_flatbuffer_schema target schema)
  find_program(FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  cmake_path(GET schema STEM stem)
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src OUTPUT_VARIABLE folder)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    OUTPUT ${generated}/${folder}/${stem}_generated.h
    COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/${folder} ${CMAKE_CURRENT_SOURCE_DIR}/${schema}
    DEPENDS ${schema})
  target_sources(${target} PRIVATE ${generated}/${folder}/${stem}_generated.h)
  target_include_directories(${target} SYSTEM PRIVATE ${generated})
endfunction()

# Optimises some files of the current layer for size: those that run once for a model or a session.
function(plumb_small_sources)
  if(NOT PLUMB_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -Os)
  endif()
endfunction()
