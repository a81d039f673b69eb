plumb_test(io USES plumb_io)
