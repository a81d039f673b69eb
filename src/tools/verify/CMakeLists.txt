plumb_layer(verify USES plumb_measure)
