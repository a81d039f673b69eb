plumb_test(files USES plumb_files)
