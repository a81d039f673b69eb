plumb_layer(command USES plumb_report yaml-cpp)
