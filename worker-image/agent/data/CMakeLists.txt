tender_library(tender_agent_data
  SOURCES mounted.cc parallel.cc records.cc warm.cc
  LINKS tender_agent_sys)
