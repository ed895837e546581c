tender_test(kube_test
  SOURCES credentials_test.cc json_scan_test.cc url_test.cc work_queue_test.cc
  LINKS tender_kube)

tender_program(kube-driver SOURCES ${PROJECT_SOURCE_DIR}/tests/integration/kube_driver.cc LINKS tender_kube)
target_compile_options(kube-driver PRIVATE -O0)
set_target_properties(kube-driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
