apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../worker]
nameSuffix: -recall
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: recall
