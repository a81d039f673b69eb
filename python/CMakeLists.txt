find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "Python 3.11 or later, with its headers, is missing. Install it:\n  apt-get install python3-dev")
endif()
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import nanobind, numpy; print(nanobind.cmake_dir(), numpy.get_include(), sep=';')"
  OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT folders)
  message(FATAL_ERROR "Python packages are missing. Install them:\n  ${Python_EXECUTABLE} -m pip install nanobind numpy")
endif()
list(POP_FRONT folders nanobind_folder numpy_headers)
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder} NO_DEFAULT_PATH)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
if(SKBUILD_SABI_VERSION)
  nanobind_add_module(plumb_python NB_SUPPRESS_WARNINGS BACKEND_MODULE nanobind_backend ${sources})
else()
  nanobind_add_module(plumb_python NB_SUPPRESS_WARNINGS ${sources})
  # Keeps the linter out of nanobind's own sources.
  set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
target_include_directories(plumb_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(plumb_python SYSTEM PRIVATE ${numpy_headers})
target_link_libraries(plumb_python PRIVATE plumb_report)
# The module has its own copy of Plumb, which must not meet a libplumb.so in the same process.
target_link_options(plumb_python PRIVATE -Wl,--exclude-libs,ALL)

# With the build tree's python/ on its path, Python finds a whole package that follows the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/plumbnn)
set_target_properties(plumb_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS plumbnn/*.py plumbnn/*.pyi plumbnn/py.typed)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(PLUMB_WHEEL_FOR)
  # These compilers make every program look for libraries in their own folder first.
  foreach(target plumb plumb_python)
    install(CODE "file(RPATH_REMOVE FILE \"$<TARGET_FILE:${target}>\")" COMPONENT wheel)
  endforeach()
endif()
if(SKBUILD)
  install(TARGETS plumb_python LIBRARY DESTINATION plumbnn COMPONENT wheel)
  install(TARGETS plumb RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
