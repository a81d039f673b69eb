plumb_layer(graph USES plumb_core)
plumb_small_sources(size_formula.cc)
