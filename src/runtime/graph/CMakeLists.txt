plumb_layer(graph USES plumb_platform)
plumb_small_sources(copy.cc self_test.cc size_formula.cc)
