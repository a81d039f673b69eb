plumb_test(api USES plumb_api)
