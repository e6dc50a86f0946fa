apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: platestream
          resources:
            requests: {cpu: 200m, memory: 160Mi}
            limits: {memory: 1536Mi}
