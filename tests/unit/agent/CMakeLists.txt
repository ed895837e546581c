tender_test(agent_checkpoint_test
  SOURCES checkpoint_choice_test.cc checkpoint_files_test.cc checkpoint_wholeness_test.cc
  LINKS tender_agent_checkpoint)

tender_test(agent_ranks_test
  SOURCES evidence_test.cc files_test.cc hang_test.cc progress_file_test.cc progress_test.cc refused_write_test.cc
  LINKS tender_agent_ranks)

tender_test(agent_recovery_test
  SOURCES gpu_report_test.cc recovery_test.cc seats_test.cc
  LINKS tender_agent_health tender_agent_recovery)

tender_test(spawn_test SOURCES spawn_test.cc LINKS tender_base)

add_subdirectory(data)

tender_test(agent_mirror_test SOURCES mirror_test.cc LINKS tender_agent_mirror)
