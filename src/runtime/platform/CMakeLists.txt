plumb_layer(platform SMALL USES plumb_core ${CMAKE_DL_LIBS})
