apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: redis}
spec:
  secretTargetRef: [{parameter: password, name: platestream, key: REDIS_PASSWORD}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: keda}
spec:
  podSelector: {matchLabels: {app: redis}}
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}}]
      ports: [{port: 6379}]
