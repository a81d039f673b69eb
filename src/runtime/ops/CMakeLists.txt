plumb_layer(ops USES plumb_graph)
plumb_small_sources(control_flow.cc custom.cc registry.cc)
