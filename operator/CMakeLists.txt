# The links hold the direction: the planner cannot reach the Kubernetes client.
find_package(Boost REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_library(XXHASH_LIBRARY libxxhash.a REQUIRED)

add_subdirectory(kube)

tender_library(tender_api
  SOURCES api/cluster.cc api/job.cc api/pod_template.cc api/quantity.cc api/spec.cc api/time.cc
  LINKS tender_protocol fmt::fmt ${XXHASH_LIBRARY})

file(GLOB_RECURSE plan_sources CONFIGURE_DEPENDS plan/*.cc)
tender_library(tender_plan SOURCES ${plan_sources} LINKS tender_api)

file(GLOB controller_sources CONFIGURE_DEPENDS controller/*.cc)
tender_library(tender_controller SOURCES ${controller_sources} LINKS tender_plan tender_kube Boost::headers)

tender_program(tender-operator SOURCES flags.cc main.cc LINKS tender_controller CLI11::CLI11)
