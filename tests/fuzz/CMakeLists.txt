add_custom_target(fuzzers)

# Only a build with libFuzzer links these. The others still compile them, so that they keep up with the code.
function(plumb_fuzzer name)
  if(PLUMB_SANITIZE MATCHES "fuzzer")
    add_executable(fuzz_${name} ${name}_fuzzer.cc)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  else()
    add_library(fuzz_${name} OBJECT ${name}_fuzzer.cc)
  endif()
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE plumb_core ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

plumb_fuzzer(onnx plumb_importers plumb_passes)
plumb_fuzzer(artifact plumb_artifact plumb_passes)
plumb_fuzzer(npy plumb_io)
