apiVersion: apps/v1
kind: Deployment
metadata: {name: serve, labels: {worker: serve}}
spec:
  replicas: 2
  selector: {matchLabels: {stage: serve}}
  template: {metadata: {labels: {stage: serve}}}
---
apiVersion: v1
kind: Service
metadata: {name: serve}
spec:
  selector: {stage: serve}
  ports: [{name: http, port: 8080}]
