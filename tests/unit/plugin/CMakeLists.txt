tender_test(plugin_test SOURCES view_test.cc LINKS tender_plugin_view)
