# Makes a C++ file that holds one kernel as SPIR-V and as OpenCL C. A kernel with a line "Also built with: FEATURE" gets a
# second module, for the Vulkan devices that have it.
# cmake -DNAME=... -DGLSLANG=... -DOUTPUT=path/without/extension -P embed_kernel.cmake

set(folder ${CMAKE_CURRENT_LIST_DIR}/kernels)
file(READ ${folder}/parameters.inc parameters)
file(READ ${folder}/${NAME}.kernel body)
while(body MATCHES "#include \"([a-z_]+\\.inc)\"")
  set(line "${CMAKE_MATCH_0}")
  file(READ ${folder}/${CMAKE_MATCH_1} included)
  string(REPLACE "${line}" "${included}" body "${body}")
endwhile()

file(READ ${folder}/prelude.glsl prelude)
file(WRITE ${OUTPUT}.comp "#version 450\n${prelude}${parameters}${body}")

function(add_module name source)
  execute_process(COMMAND ${GLSLANG} --quiet --target-env vulkan1.1 -g0 -x ${ARGN} -o ${OUTPUT}.words ${OUTPUT}.comp
                  COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${OUTPUT}.words words)
  string(SHA1 digest "${words}${source}")
  set(modules "${modules}static const uint32_t ${name}_words[] = {
${words}};
extern const KernelCode ${name}_code = {\"${name}\", \"${digest}\", ${name}_words, R\"kernel(${source})kernel\"};
" PARENT_SCOPE)
endfunction()

file(READ ${folder}/prelude.cl prelude)
string(REGEX REPLACE "//[^\n]*" "" source "${prelude}${parameters}${body}")
add_module(${NAME} "${source}")
if(body MATCHES "Also built with: ([a-z_]+)")
  string(TOUPPER ${CMAKE_MATCH_1} feature)
  add_module(${NAME}_with_${CMAKE_MATCH_1} "" -DWITH_${feature})
endif()
file(WRITE ${OUTPUT}.cc "#include \"runtime/backends/gpu/kernel.h\"\nnamespace plumb::gpu {\n${modules}}\n")
