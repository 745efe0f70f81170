apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../worker]
nameSuffix: -ingest
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: ingest

# This role holds no models.
patches:
  - target: { kind: Deployment }
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: { cpu: 500m, memory: 512Mi }
          limits: { memory: 1Gi }
