tender_library(tender_agent_evidence
  SOURCES board.cc counters.cc gpu_probe.cc kernel_window.cc residency.cc sampler.cc step_meter.cc threads.cc
  LINKS tender_agent_sys)
