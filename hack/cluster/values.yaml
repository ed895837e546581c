# The chart's values on the local cluster.
images:
  trainerCuda: trainer # The nodes only pretend to have GPUs, so either image ends in NoGPU.
operator:
  progressIntervalSeconds: 1 # Jobs here last seconds.
cache:
  minFreePercent: 0 # The nodes share the machine's disk, which may be nearly full for other reasons.
  maxSize: 10Gi
