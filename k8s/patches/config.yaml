apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      volumes: [{name: site, secret: {secretName: site}}]
      containers:
        - name: platestream
          env: [{name: PLATESTREAM_CONFIG, value: /site/site.yaml}]
          volumeMounts: [{name: site, mountPath: /site, readOnly: true}]
