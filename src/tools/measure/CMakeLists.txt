plumb_layer(measure USES plumb_inputs)
