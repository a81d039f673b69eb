plumb_layer(ops USES plumb_graph)
plumb_small_sources(block_matmul.cc builder.cc cache.cc control_flow.cc custom.cc decompose.cc frame.cc registry.cc
                    shape_rules.cc tensor_scales.cc window_rules.cc)
