plumb_layer(ops USES plumb_graph)
plumb_small_sources(builder.cc control_flow.cc custom.cc decompose.cc registry.cc tensor_scales.cc)
