tender_test(agent_test
  SOURCES checkpoint_test.cc evidence_test.cc files_test.cc hang_test.cc progress_test.cc recovery_test.cc
  LINKS tender_agent_checkpoint tender_agent_ranks)
add_subdirectory(data)
add_subdirectory(simulation)
