# Makes a C++ file that holds one kernel as SPIR-V and as OpenCL C.
# cmake -DNAME=... -DGLSLANG=... -DOUTPUT=path/without/extension -P embed_kernel.cmake

set(folder ${CMAKE_CURRENT_LIST_DIR}/kernels)
file(READ ${folder}/parameters.inc parameters)
file(READ ${folder}/${NAME}.kernel body)
while(body MATCHES "#include \"([a-z]+\\.inc)\"")
  set(line "${CMAKE_MATCH_0}")
  file(READ ${folder}/${CMAKE_MATCH_1} included)
  string(REPLACE "${line}" "${included}" body "${body}")
endwhile()

file(READ ${folder}/prelude.glsl prelude)
file(WRITE ${OUTPUT}.comp "#version 450\n${prelude}${parameters}${body}")
execute_process(COMMAND ${GLSLANG} --quiet --target-env vulkan1.1 -g0 -x -o ${OUTPUT}.words ${OUTPUT}.comp
                COMMAND_ERROR_IS_FATAL ANY)
file(READ ${OUTPUT}.words words)

file(READ ${folder}/prelude.cl prelude)
string(REGEX REPLACE "//[^\n]*" "" source "${prelude}${parameters}${body}")
string(SHA1 digest "${words}${source}")
file(WRITE ${OUTPUT}.cc "#include \"runtime/backends/gpu/kernel.h\"
namespace plumb::gpu {
static const uint32_t words[] = {
${words}};
extern const KernelCode ${NAME}_code = {\"${NAME}\", \"${digest}\", words, R\"kernel(${source})kernel\"};
}
")
