plumb_layer(exporters USES plumb_importers plumb_io plumb_passes)
