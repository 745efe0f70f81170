apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recallstream
  labels:
    app.kubernetes.io/name: recallstream
spec:
  maxUnavailable: 1
  # During an outage of Kafka or Redis no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: recallstream
