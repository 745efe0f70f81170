# kubectl apply -k deploy, after creating the Secret that docs/operations.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/ingest
  - kubernetes/recall
  - kubernetes/predict
  - kubernetes/tune.yaml

images:
  - name: recallstream
    # Where you pushed the image. No public one exists, and a bare name would pull a stranger's.
    newName: registry.example.com/recallstream
    newTag: 0.2.0

# Its name ends in a hash of the file, so a change restarts the workers.
configMapGenerator:
  - name: recallstream-settings
    files: [settings.toml]
