# What the roles share. Each adds its name as a suffix and as the component label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
