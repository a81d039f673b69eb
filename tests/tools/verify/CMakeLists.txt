plumb_test(verify USES plumb_verify)
