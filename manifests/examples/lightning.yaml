# PyTorch Lightning, which must be told the job's shape.
# First: kubectl create configmap example-programs --from-file=manifests/examples/programs
apiVersion: tender.dev/v1alpha1
kind: TrainingJob
metadata:
  name: lightning
spec:
  workers: 2
  gpusPerWorker: 0
  image: example.com/team/pytorch:2.10  # Replace it with any image that has Lightning.
  command:
  - python
  - /examples/train_lightning.py
  - --nodes=$(GROUP_WORLD_SIZE)
  - --devices=$(LOCAL_WORLD_SIZE)
  - --output=/checkpoints
  progressPattern: 'step (?P<step>\d+)/(?P<totalSteps>\d+) loss (?P<loss>\S+)'
  checkpoint:
    claimName: checkpoints
    pattern: 'epoch=*.ckpt'
    resumeArgs: [--ckpt-path, '{checkpoint}']
  template:
    spec:
      containers:
      - name: worker
        volumeMounts:
        - {name: examples, mountPath: /examples}
      volumes:
      - name: examples
        configMap: {name: example-programs}
