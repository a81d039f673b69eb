plumb_layer(plugin USES plumb_runtime plumb_artifact ${CMAKE_DL_LIBS})
if(NOT PLUMB_SANITIZE)
  # The time goes into the plugins, so this layer is built for size.
  target_compile_options(plumb_plugin PRIVATE -Os)
endif()
