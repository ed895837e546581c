# The built-in trainer on two CPU workers. The cluster of `make cluster` has both claims.
apiVersion: tender.dev/v1alpha1
kind: TrainingJob
metadata:
  name: fashion-mnist
spec:
  workers: 2
  gpusPerWorker: 0
  trainer:
    model: {name: mlp}
    epochs: 30
    batchSize: 128
    optimizer: {name: adamw, learningRate: 0.001}
  datasets:
  - name: fashion-mnist
    claimName: datasets
    path: fashion-mnist
  checkpoint:
    claimName: checkpoints
    everySteps: 200
