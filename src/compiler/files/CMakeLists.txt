find_package(FastFloat CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(utf8cpp CONFIG REQUIRED)
foreach(library stb webp zip)
  find_library(PLUMB_${library}_LIBRARY ${library} REQUIRED)
  list(APPEND libraries ${PLUMB_${library}_LIBRARY})
endforeach()

plumb_layer(files USES plumb_platform FastFloat::fast_float nlohmann_json::nlohmann_json utf8cpp ${libraries})
