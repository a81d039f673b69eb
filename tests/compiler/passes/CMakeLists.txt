plumb_test(passes USES plumb_passes)
