# The libraries that are more than headers, compiled from their sources as static ones.
set(PLUMB_SOURCES ${PROJECT_SOURCE_DIR}/.cache/sources CACHE PATH "Holds the folders libwebp, libzip, tiff, yaml-cpp and zlib")
if(NOT EXISTS ${PLUMB_SOURCES}/tiff)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/get_sources.sh ${PLUMB_SOURCES} COMMAND_ERROR_IS_FATAL ANY)
endif()
add_compile_options(-w)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

function(plumb_source_library name folder includes)
  list(TRANSFORM ARGN PREPEND ${PLUMB_SOURCES}/${folder}/)
  file(GLOB sources ${ARGN})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${PLUMB_SOURCES}/${folder}/${includes})
  target_include_directories(${name} PRIVATE ${PLUMB_SOURCES}/${folder})
endfunction()

plumb_source_library(yaml-cpp yaml-cpp include src/*.cpp)
target_compile_definitions(yaml-cpp PUBLIC YAML_CPP_STATIC_DEFINE)
# Its sources use <cstdint> without including it.
target_compile_options(yaml-cpp PRIVATE -O1 -include cstdint)

plumb_source_library(webp libwebp src src/dec/*.c src/dsp/[adfruy]*.c src/dsp/cpu.c src/dsp/lossless*.c src/utils/*.c)

file(CONFIGURE OUTPUT stb.c CONTENT "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n")
add_library(stb STATIC ${CMAKE_CURRENT_BINARY_DIR}/stb.c)
target_compile_definitions(stb PRIVATE STBI_ONLY_BMP STBI_ONLY_JPEG STBI_ONLY_PNG STBI_NO_STDIO)

plumb_source_library(zlib zlib . [acditz]*.c)
add_library(ZLIB::ZLIB INTERFACE IMPORTED GLOBAL)
target_link_libraries(ZLIB::ZLIB INTERFACE zlib)
set(ZLIB_INCLUDE_DIR ${PLUMB_SOURCES}/zlib)
set(ZLIB_LIBRARY zlib)
foreach(option BUILD_DOC BUILD_EXAMPLES BUILD_REGRESS BUILD_SHARED_LIBS BUILD_TOOLS ENABLE_BZIP2 ENABLE_COMMONCRYPTO
               ENABLE_GNUTLS ENABLE_LZMA ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO ENABLE_ZSTD LIBZIP_DO_INSTALL)
  set(${option} OFF CACHE INTERNAL "")
endforeach()
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
# It warns that it can open no encrypted archive.
set(CMAKE_MESSAGE_LOG_LEVEL ERROR)
add_subdirectory(${PLUMB_SOURCES}/libzip libzip)

# With the codecs that need no other library, and Deflate.
foreach(option cxx jbig jpeg jpeg12 lerc libdeflate lzma old-jpeg tiff-contrib tiff-docs tiff-install tiff-tests tiff-tools
               webp zstd)
  set(${option} OFF CACHE INTERNAL "")
endforeach()
# Its search does not find a cross compiler's libm, which every C++ program links anyway.
set(CMath_HAVE_LIBC_POW ON CACHE INTERNAL "")
add_subdirectory(${PLUMB_SOURCES}/tiff tiff)
