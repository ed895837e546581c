# The two claims that the examples use, on the local cluster. Both folders are the same on every node.
apiVersion: v1
kind: PersistentVolume
metadata: {name: datasets}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadOnlyMany]
  claimRef: {namespace: default, name: datasets}
  hostPath: {path: /usr/share/datasets, type: Directory}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: checkpoints}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteMany]
  claimRef: {namespace: default, name: checkpoints}
  hostPath: {path: /var/shared/checkpoints, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: datasets, namespace: default}
spec:
  accessModes: [ReadOnlyMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: checkpoints, namespace: default}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 10Gi}}
