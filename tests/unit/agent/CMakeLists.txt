tender_test(agent_sys_test SOURCES files_test.cc LINKS tender_agent_sys)
add_subdirectory(data)
