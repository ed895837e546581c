tender_test(trainer_test
  SOURCES checkpoint_test.cc console_test.cc convert_test.cc settings_test.cc
  LINKS tender_trainer_core)
add_subdirectory(data)
