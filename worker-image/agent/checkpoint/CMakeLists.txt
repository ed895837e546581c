tender_library(tender_agent_checkpoint
  SOURCES damage.cc folder.cc listing.cc make_folder.cc ownership.cc
  LINKS tender_agent_recovery tender_agent_sys)
