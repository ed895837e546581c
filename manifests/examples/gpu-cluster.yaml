# Your own program on four 8-GPU nodes with InfiniBand. The names of the runtime class, the taint, the RDMA
# resource and the adapters differ from cluster to cluster.
apiVersion: tender.dev/v1alpha1
kind: TrainingJob
metadata:
  name: gpu-cluster
spec:
  workers: 4
  gpusPerWorker: 8  # The nvidia.com/gpu taint is tolerated without asking.
  image: registry.example.com/team/train:1
  command: [python, train.py, --data=/data/train, --output=/checkpoints]
  env:
  - {name: NCCL_IB_HCA, value: mlx5}
  - {name: NCCL_DEBUG, value: WARN}
  datasets:
  - {name: train, claimName: datasets, path: imagenet/train}
  checkpoint:
    claimName: checkpoints
    pattern: 'model_*.pth'
    resumeArgs: [--resume, '{checkpoint}']
  restart:
    limit: 10
    hangTimeoutSeconds: 900
  template:
    spec:
      runtimeClassName: nvidia
      imagePullSecrets:
      - name: registry-login
      tolerations:
      - {key: dedicated, value: training, effect: NoSchedule}
      terminationGracePeriodSeconds: 120  # Time for every rank to save before a drain or a preemption.
      containers:
      - name: worker
        resources:
          limits:
            rdma/rdma_shared_device_a: 1
        securityContext:
          capabilities:
            add: [IPC_LOCK]  # RDMA pins memory.
