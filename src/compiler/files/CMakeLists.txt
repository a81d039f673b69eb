plumb_layer(files USES plumb_platform ${file_libraries})
