add_custom_target(plumb_libraries)

# Makes lib<name>.so from the public functions of the listed layers, and whatever those use. Programs link it as
# plumb::<part>.
function(plumb_shared_library name part)
  set(target ${name}_shared)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${target} SHARED)
  add_library(plumb::${part} ALIAS ${target})
  foreach(layer ${ARGN})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:plumb_${layer}>)
    target_link_libraries(${target} PRIVATE plumb_${layer})
  endforeach()
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} INTERFACE cxx_std_20)
  if(NOT WIN32 AND NOT APPLE)
    target_link_options(${target} PRIVATE -Wl,--version-script=${exports} -Wl,--as-needed)
    if(NOT PLUMB_SANITIZE)
      target_link_options(${target} PRIVATE -Wl,--no-undefined)
    endif()
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${part} LINK_DEPENDS ${exports}
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  add_dependencies(plumb_libraries ${target})
endfunction()

plumb_shared_library(plumb runtime core session)
if(PLUMB_COMPILER AND PLUMB_IMPORTERS)
  # It holds the runtime too: to share it, libplumb would have to export the graph and every operator.
  plumb_shared_library(plumb_compiler compiler core session pipeline verify_api)
endif()
