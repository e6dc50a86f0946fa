apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      initContainers:
        - name: migrate
          image: platestream
          args: [migrate]
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: platestream, key: POSTGRES_PASSWORD}}}
            - {name: PLATESTREAM_DATABASE, value: "postgresql://platestream:$(POSTGRES_PASSWORD)@postgres:5432/platestream"}
          resources:
            requests: {cpu: 25m, memory: 128Mi}
            limits: {cpu: "1", memory: 384Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: platestream
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: platestream, key: POSTGRES_PASSWORD}}}
            - {name: PLATESTREAM_DATABASE, value: "postgresql://platestream:$(POSTGRES_PASSWORD)@postgres:5432/platestream"}
          resources:
            requests: {memory: 128Mi}
            limits: {memory: 768Mi}
