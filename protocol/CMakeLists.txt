tender_library(tender_protocol
  SOURCES dataset.cc progress.cc report.cc roster.cc worker_config.cc
  LINKS nlohmann_json::nlohmann_json)
