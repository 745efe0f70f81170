apiVersion: apps/v1
kind: Deployment
metadata:
  name: recallstream
  labels:
    app.kubernetes.io/name: recallstream
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      app.kubernetes.io/name: recallstream
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recallstream
    spec:
      automountServiceAccountToken: false
      # Kubernetes would add RECALLSTREAM_* variables for our Services, among the settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: recallstream
      containers:
        - name: worker
          image: recallstream
          args: [worker]
          env:
            - name: RECALLSTREAM_ROLE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['app.kubernetes.io/component']
            - name: RECALLSTREAM_CONFIG
              value: /etc/recallstream/settings.toml
          envFrom:
            - secretRef: { name: recallstream }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          # Not /readyz: a restart cures no outage of Kafka or Redis.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              # Lets the Service stop sending requests before SIGTERM closes the port.
              exec: { command: [sleep, "5"] }
          # No CPU limit: throttling would show as slow answers.
          # Predicting from ten million ratings takes 0.55 GB, and 1 GB during a reload. The limit
          # allows about 25 million.
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/recallstream, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: settings
          configMap: { name: recallstream-settings }
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
