plumb_test(platform)
