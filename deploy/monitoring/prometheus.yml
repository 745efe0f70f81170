# For a Prometheus that runs in the cluster. With the Prometheus Operator, use pod-monitor.yaml.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: recallstream
    scrape_interval: 15s
    authorization:
      # Mount the workers' Secret here.
      credentials_file: /etc/prometheus/secrets/recallstream/RECALLSTREAM_HTTP_TOKEN
    kubernetes_sd_configs:
      - role: pod
        # The workers' namespace. Any pod that matches is sent the token.
        namespaces: { names: [recallstream] }
        selectors:
          - { role: pod, label: app.kubernetes.io/name=recallstream }
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
