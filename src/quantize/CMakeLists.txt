plumb_layer(quantize USES plumb_api plumb_passes)
