plumb_layer(ops USES plumb_graph)
