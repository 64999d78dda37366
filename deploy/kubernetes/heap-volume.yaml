# One claim that gives each pod the tmpfs of its own node.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: weft-heaps
spec:
  storageClassName: ""
  accessModes: [ReadWriteMany]
  # Kubernetes does not enforce this. The size of the tmpfs is the limit.
  capacity:
    storage: 64Gi
  local:
    path: /mnt/weft
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - key: weft.io/tmpfs
              operator: Exists
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: weft-heaps
spec:
  storageClassName: ""
  volumeName: weft-heaps
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 64Gi
