plumb_layer(passes USES plumb_ops)
