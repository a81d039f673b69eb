if(NOT PLUMB_GPU)
  return()
endif()

plumb_layer(gpu USES plumb_plan plumb_artifact)
target_compile_definitions(plumb_gpu INTERFACE PLUMB_HAS_GPU)

find_program(GLSLANG glslangValidator REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.kernel)
file(GLOB kernel_parts CONFIGURE_DEPENDS kernels/*.inc kernels/prelude.*)
foreach(kernel ${kernels})
  cmake_path(GET kernel STEM name)
  set(output ${PROJECT_BINARY_DIR}/generated/runtime/backends/gpu/${name})
  add_custom_command(
    OUTPUT ${output}.cc
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DGLSLANG=${GLSLANG} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_kernel.cmake
    DEPENDS ${kernel} ${kernel_parts} embed_kernel.cmake)
  target_sources(plumb_gpu PRIVATE ${output}.cc)
endforeach()
