# Instruments every target with the sanitizers in TENDER_SANITIZE.

target_compile_options(tender_options INTERFACE -fsanitize=${TENDER_SANITIZE} -fno-sanitize-recover=all
  # Asio has a fence, of which GCC warns that ThreadSanitizer cannot see it.
  -Wno-tsan)
target_compile_definitions(tender_options INTERFACE _GLIBCXX_ASSERTIONS)
# As a shared library beside AddressSanitizer's, UndefinedBehaviorSanitizer's runtime ignores log_path.
target_link_options(tender_options INTERFACE
  -fsanitize=${TENDER_SANITIZE} -static-libasan -static-libubsan -static-libtsan)

# Reports go outside the checkout, which a test's other users may be unable to reach. `reports` links there.
string(MD5 build_id ${PROJECT_BINARY_DIR})
set(reports /tmp/tender-reports-${build_id})
file(CREATE_LINK ${reports} ${PROJECT_BINARY_DIR}/reports SYMBOLIC)
add_library(tender_sanitizer_defaults OBJECT ${PROJECT_SOURCE_DIR}/tests/sanitizers/defaults.cc)
target_compile_definitions(tender_sanitizer_defaults PRIVATE TENDER_SANITIZER_REPORTS="${reports}")
target_link_libraries(tender_options INTERFACE $<TARGET_OBJECTS:tender_sanitizer_defaults>)
