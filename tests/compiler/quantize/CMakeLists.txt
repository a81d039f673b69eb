plumb_test(quantize USES plumb_quantize)
