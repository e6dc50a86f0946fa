apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: platestream
resources: [namespace.yaml, stages.yaml, serve.yaml, redis.yaml, postgres.yaml, policies.yaml]

# A secret, because cameras', gates' and webhooks' addresses hold passwords.
secretGenerator:
  - name: site
    files: [site.yaml]

images:
  - {name: platestream, newTag: 0.2.0}

patches:
  - {path: patches/worker.yaml, target: {kind: Deployment}}
  - {path: patches/models.yaml, target: {labelSelector: worker=models}}
  - {path: patches/config.yaml, target: {kind: Deployment}}
  - {path: patches/database.yaml, target: {labelSelector: "worker in (cameras, database, serve)"}}
  - {path: patches/capture.yaml}
  - {path: patches/serve.yaml}
