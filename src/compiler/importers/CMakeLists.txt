plumb_layer(importers USES plumb_ops plumb_files)
