# Picks the GPU's sources or their twin, so that no other file asks which it is.

if(NOT TENDER_WITH_CUDA)
  target_sources(tender_trainer_torch PRIVATE no_gpu.cc)
  return()
endif()

find_package(CUDAToolkit REQUIRED)
# conda-forge puts NCCL beside LibTorch, and pip in a package of its own.
set(pip_packages ${TENDER_LIBTORCH}/../nvidia)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${TENDER_LIBTORCH}/include ${pip_packages}/nccl/include REQUIRED)

target_sources(tender_trainer_torch PRIVATE convert.cu feed.cc gpu.cc)
target_include_directories(tender_trainer_torch SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
set_source_files_properties(gpu.cc TARGET_DIRECTORY tender_trainer_torch
  PROPERTIES COMPILE_DEFINITIONS USE_C10D_NCCL)
target_link_libraries(tender_trainer_torch PRIVATE torch_cuda c10_cuda CUDA::cudart)
