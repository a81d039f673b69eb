plumb_layer(plan USES plumb_ops)
