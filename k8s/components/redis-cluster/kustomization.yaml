# A Redis outside this namespace. Its address is PLATESTREAM_REDIS in the secret `platestream`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {name: redis, kind: "Service|StatefulSet|NetworkPolicy"}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: redis}}
  - target: {kind: NetworkPolicy, name: only-dns-and-the-stores}
    patch: |
      - {op: add, path: /spec/egress/-, value: {ports: [{port: 6379, endPort: 6390}]}}
  - target: {kind: Deployment}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: platestream
                env:
                  - {name: REDIS_PASSWORD, $patch: delete}
                  - name: PLATESTREAM_REDIS
                    value: null
                    valueFrom: {secretKeyRef: {name: platestream, key: PLATESTREAM_REDIS}}
