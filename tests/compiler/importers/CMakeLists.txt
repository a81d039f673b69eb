plumb_test(importers USES plumb_importers)
