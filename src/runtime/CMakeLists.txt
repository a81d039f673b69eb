plumb_layer(runtime USES plumb_ops)
