find_library(RE2_ARCHIVE libre2.a REQUIRED)

tender_library(tender_agent_ranks
  SOURCES environment.cc log_writer.cc output_pipe.cc progress_file.cc progress_pattern.cc progress_tracker.cc
    rank.cc rank_group.cc
  LINKS tender_agent_recovery tender_agent_sys ${RE2_ARCHIVE})
