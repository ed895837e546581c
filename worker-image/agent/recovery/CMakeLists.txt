# Pure decisions: nothing here may link tender_agent_sys.
tender_library(tender_agent_recovery
  SOURCES blame.cc coordinator.cc hang.cc member.cc messages.cc seats.cc summary.cc
  LINKS tender_protocol)
