# Makes the folder web/ of the build tree: the C API as modules with and without threads and relaxed SIMD, and
# plumb.js, which picks one.
set(folder ${PROJECT_BINARY_DIR}/web)

# It exports just what plumb.ts calls.
file(READ plumb.ts wrapper)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS plumb.ts)
string(REGEX MATCHALL "_plumb_[a-z_]+" functions "${wrapper}")
list(REMOVE_DUPLICATES functions)
list(JOIN functions , functions)

function(plumb_web_module name)
  add_executable(${name} $<TARGET_OBJECTS:plumb_session>)
  target_link_libraries(${name} PRIVATE plumb_session)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder})
  target_link_options(${name} PRIVATE --no-entry -sEXPORT_ES6 -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0
                      -sEXPORTED_FUNCTIONS=_malloc,_free,${functions}
                      -sEXPORTED_RUNTIME_METHODS=wasmMemory,UTF8ToString,stringToNewUTF8 ${ARGN})
endfunction()

foreach(core plumb-core plumb-core-relaxed)
  plumb_web_module(${core})
  # A page cannot start a worker while a run keeps its thread busy.
  plumb_web_module(${core}-threads -pthread -sPTHREAD_POOL_SIZE=Module.workers -sDEFAULT_PTHREAD_STACK_SIZE=1MB)
endforeach()
target_link_libraries(plumb-core-relaxed PRIVATE plumb_kernels_relaxed)
target_link_libraries(plumb-core-relaxed-threads PRIVATE plumb_kernels_relaxed)

find_program(TSC tsc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
add_custom_command(OUTPUT ${folder}/plumb.js ${folder}/plumb.d.ts DEPENDS plumb.ts
                   COMMAND ${TSC} --strict --target es2022 --module es2022 --declaration --outDir ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/plumb.ts)
add_custom_target(plumb_web_wrapper ALL DEPENDS ${folder}/plumb.js)
configure_file(package.json.in ${folder}/package.json @ONLY)

install(DIRECTORY ${folder}/ DESTINATION . FILES_MATCHING PATTERN plumb* PATTERN package.json PATTERN CMakeFiles EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE DESTINATION .)
