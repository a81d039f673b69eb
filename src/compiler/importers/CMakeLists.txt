if(PLUMB_IMPORTERS)
  plumb_layer(importers USES plumb_ops plumb_files)
else()
  # The rest reads ONNX's tensor files, and serves the exporter.
  plumb_layer(importers WITHOUT "^(caffe|tflite|torch|onnx/operators)/|^onnx/(custom|model|node|onnx|operator|scope)"
              USES plumb_ops plumb_files)
  target_compile_definitions(plumb_importers INTERFACE PLUMB_WITHOUT_IMPORTERS)
endif()
