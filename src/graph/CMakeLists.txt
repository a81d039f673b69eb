plumb_layer(graph USES plumb_core)
