plumb_test(runtime USES plumb_cpu plumb_reference)
