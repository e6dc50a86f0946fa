apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM a worker finishes its batch, which may take up to a minute, and leaves its groups.
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 3Gi}}
      containers:
        - name: platestream
          image: platestream
          args: [worker, $(STAGE)]
          env:
            - {name: STAGE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['stage']"}}}
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: platestream, key: REDIS_PASSWORD}}}
            - {name: PLATESTREAM_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: PLATESTREAM_METRICS_HOST, value: 0.0.0.0}
            - {name: PLATESTREAM_METRICS_PORT, value: "9100"}
          ports: [{name: metrics, containerPort: 9100}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 25m, memory: 96Mi}
            limits: {cpu: "1", memory: 384Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
