apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../worker]
nameSuffix: -predict
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/component: predict
