apiVersion: apps/v1
kind: Deployment
metadata: {name: capture}
spec:
  # Two at once would read every camera twice.
  replicas: 1
  strategy: {type: Recreate}
  template:
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: capture}}]
      containers:
        - name: platestream
          volumeMounts: [{name: data, mountPath: /data}]
          resources:
            requests: {cpu: 600m, memory: 384Mi}
            limits: {cpu: "4", memory: 2Gi}
