find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(protocol)
foreach(part IN LISTS TENDER_PARTS)
  add_subdirectory(${part})
endforeach()
