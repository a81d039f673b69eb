plumb_layer(quantize USES plumb_session plumb_passes)
