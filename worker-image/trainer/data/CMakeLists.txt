find_package(ZLIB REQUIRED)

tender_library(tender_trainer_data
  SOURCES dataset.cc idx.cc loader.cc options.cc position.cc shuffle.cc
  LINKS tender_trainer_section ZLIB::ZLIB Threads::Threads)
