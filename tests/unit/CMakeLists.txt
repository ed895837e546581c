find_package(GTest REQUIRED)
include(GoogleTest)

foreach(part IN LISTS TENDER_PARTS)
  add_subdirectory(${part})
endforeach()
