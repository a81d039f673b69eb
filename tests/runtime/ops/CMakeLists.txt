plumb_test(ops USES plumb_ops)
