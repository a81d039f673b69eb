plumb_layer(graph USES plumb_platform)
plumb_small_sources(size_formula.cc)
