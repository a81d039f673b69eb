plumb_layer(core)
plumb_small_sources(format.cc)
