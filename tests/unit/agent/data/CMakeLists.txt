tender_test(agent_data_test
  SOURCES eviction_test.cc mounted_test.cc progress_test.cc rclone_settings_test.cc shards_test.cc
  LINKS tender_agent_data)
