# For the Prometheus Operator. Apply it in the workers' namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: recallstream
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: recallstream
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        credentials: { name: recallstream, key: RECALLSTREAM_HTTP_TOKEN }
