find_package(yaml-cpp CONFIG REQUIRED)
plumb_layer(inputs USES plumb_pipeline plumb_files yaml-cpp)
