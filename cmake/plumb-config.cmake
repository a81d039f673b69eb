# find_package(plumb [COMPONENTS ...]) gives plumb::runtime, plumb::plugin and, if it was built, plumb::compiler.
include("${CMAKE_CURRENT_LIST_DIR}/plumb-runtime.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/plumb-compiler.cmake" OPTIONAL)

# A plugin takes the header, and links nothing.
if(NOT TARGET plumb::plugin)
  add_library(plumb::plugin INTERFACE IMPORTED)
  set_property(TARGET plumb::plugin PROPERTY INTERFACE_INCLUDE_DIRECTORIES
               "$<TARGET_PROPERTY:plumb::runtime,INTERFACE_INCLUDE_DIRECTORIES>")
endif()

foreach(plumb_part ${plumb_FIND_COMPONENTS})
  if(TARGET plumb::${plumb_part})
    set(plumb_${plumb_part}_FOUND TRUE)
  elseif(plumb_FIND_REQUIRED_${plumb_part})
    set(plumb_FOUND FALSE)
    set(plumb_NOT_FOUND_MESSAGE
        "It has no component '${plumb_part}'. There are 'runtime', 'plugin' and, with -DPLUMB_COMPILER=ON also 'compiler'.")
  endif()
endforeach()
unset(plumb_part)
