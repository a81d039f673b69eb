plumb_test(plugin USES plumb_plugin plumb_reference)
