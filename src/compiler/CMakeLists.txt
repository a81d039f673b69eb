plumb_layer(compiler USES plumb_api plumb_importers plumb_passes)
