apiVersion: apps/v1
kind: Deployment
metadata: {name: serve}
spec:
  template:
    spec:
      containers:
        - name: platestream
          args: [serve]
          env:
            - {name: PLATESTREAM_HOST, value: 0.0.0.0}
            - {name: PLATESTREAM_TOKEN, valueFrom: {secretKeyRef: {name: platestream, key: PLATESTREAM_TOKEN}}}
          ports: [{name: http, containerPort: 8080}]
          livenessProbe: {httpGet: {port: http}}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          # So that the Service has stopped sending requests before the server stops taking them.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 3Gi}
