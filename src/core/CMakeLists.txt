plumb_layer(core)
