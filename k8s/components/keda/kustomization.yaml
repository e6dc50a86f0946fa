apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: platestream
resources: [scaled-objects.yaml, access.yaml]
patches:
  - target: {kind: ScaledObject}
    # Finished entries are deleted, so a stream's length is its backlog. With a consumerGroup,
    # KEDA would ignore streamLength and count only what workers have already taken.
    patch: |
      - {op: add, path: /spec/minReplicaCount, value: 1}
      - {op: add, path: /spec/maxReplicaCount, value: 16}
      - {op: add, path: /spec/triggers/0/type, value: redis-streams}
      - {op: add, path: /spec/triggers/0/authenticationRef, value: {name: redis}}
      - {op: add, path: /spec/triggers/0/metadata/address, value: "redis.platestream.svc:6379"}
      - {op: add, path: /spec/triggers/0/metadata/streamLength, value: "8"}
