apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../worker]
nameSuffix: -recall
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: recall

# A full crowd makes a worker of 0.6 GB, and up to 1.3 GB during a reload. The limit leaves room for
# the catalogue, and for as many rows again from users who have no take.
patches:
  - target: { kind: Deployment }
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: { cpu: "1", memory: 1536Mi }
          limits: { memory: 3Gi }
