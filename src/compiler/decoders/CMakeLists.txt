plumb_layer(decoders USES plumb_importers plumb_passes)
