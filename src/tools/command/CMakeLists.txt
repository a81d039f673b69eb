find_package(yaml-cpp CONFIG REQUIRED)
plumb_layer(command USES plumb_report yaml-cpp)
