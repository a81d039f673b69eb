plumb_layer(inputs USES plumb_pipeline plumb_files yaml-cpp)
