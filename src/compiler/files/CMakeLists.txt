plumb_layer(files USES plumb_ops plumb_platform ${file_libraries})
