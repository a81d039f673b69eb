plumb_test(plan USES plumb_cpu plumb_reference)
