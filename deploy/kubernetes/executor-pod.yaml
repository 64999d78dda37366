# For spark.kubernetes.executor.podTemplateFile, with spark.weft.heap.directory=/var/run/weft.
apiVersion: v1
kind: Pod
metadata:
  labels:
    weft.io/heaps: shared
spec:
  # Only pods of one node share memory.
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                weft.io/heaps: shared
  containers:
    - name: spark-kubernetes-executor
      volumeMounts:
        - name: weft-heaps
          mountPath: /var/run/weft
  volumes:
    - name: weft-heaps
      persistentVolumeClaim:
        claimName: weft-heaps
