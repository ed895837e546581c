add_subdirectory(../kube kube)
