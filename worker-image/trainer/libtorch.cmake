# Defines tender_libtorch. LibTorch's own CMake package is passed over: it sets global flags, and its CUDA half
# wants much of the toolkit that we never call.

if(DEFINED ENV{TENDER_TORCH})
  set(default_torch $ENV{TENDER_TORCH})
else()
  set(default_torch $ENV{HOME}/.cache/tender/torch)
endif()
set(TENDER_LIBTORCH ${default_torch} CACHE PATH "A folder with LibTorch's include/ and lib/")
if(NOT EXISTS ${TENDER_LIBTORCH}/lib/libtorch_cpu.so)
  message(FATAL_ERROR "No LibTorch in ${TENDER_LIBTORCH}: run hack/setup.sh build, or set TENDER_LIBTORCH")
endif()

add_library(tender_libtorch INTERFACE)
target_include_directories(tender_libtorch SYSTEM INTERFACE
  ${TENDER_LIBTORCH}/include ${TENDER_LIBTORCH}/include/torch/csrc/api/include)
target_compile_definitions(tender_libtorch INTERFACE USE_DISTRIBUTED USE_C10D_GLOO AT_PER_OPERATOR_HEADERS)
# The folder also holds the newer libstdc++ that LibTorch was built with.
target_link_options(tender_libtorch INTERFACE -L${TENDER_LIBTORCH}/lib LINKER:-rpath,${TENDER_LIBTORCH}/lib)
target_link_libraries(tender_libtorch INTERFACE torch_cpu c10)

if(NOT EXISTS ${TENDER_LIBTORCH}/include/gloo/context.h)
  set(gloo_headers ${CMAKE_CURRENT_BINARY_DIR}/include)
  foreach(header algorithm.h common/error.h context.h rendezvous/store.h transport/device.h)
    configure_file(ddp/gloo_declarations.h.in ${gloo_headers}/gloo/${header} COPYONLY)
  endforeach()
  target_include_directories(tender_libtorch SYSTEM INTERFACE ${gloo_headers})
endif()
