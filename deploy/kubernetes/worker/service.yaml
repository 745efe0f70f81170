apiVersion: v1
kind: Service
metadata:
  name: recallstream
  labels:
    app.kubernetes.io/name: recallstream
spec:
  selector:
    app.kubernetes.io/name: recallstream
  ports:
    - { name: http, port: 8080, targetPort: http }
