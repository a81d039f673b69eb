plumb_test(core)
