plumb_test(reference USES plumb_reference)
