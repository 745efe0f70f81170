# Kafka, Redis and two workers on one machine. The servers have no passwords, so every port is
# published on loopback only. See docs/operations.md.
#
#   echo "RECALLSTREAM_HTTP_TOKEN=$(openssl rand -hex 32)" >> .env
#   docker compose up --build --wait
name: recallstream

x-worker: &worker
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment:
    RECALLSTREAM_KAFKA: kafka:19092
    RECALLSTREAM_REDIS: redis://redis:6379
    RECALLSTREAM_CONFIG: /etc/recallstream/settings.toml
    RECALLSTREAM_HTTP_TOKEN: ${RECALLSTREAM_HTTP_TOKEN:?put a random one in .env, as the top of docker-compose.yml shows}
  volumes:
    - ./deploy/settings.toml:/etc/recallstream/settings.toml:ro
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        from http.client import HTTPConnection;
        worker = HTTPConnection('127.0.0.1:8080');
        worker.request('GET', '/readyz');
        raise SystemExit(worker.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 5m

services:
  kafka:
    image: apache/kafka:4.1.2
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: cmVjYWxsc3RyZWFtLWRldg
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A client is sent on to the advertised address, which differs inside and outside Docker.
      KAFKA_LISTENERS: HOST://:9092,WORKERS://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,WORKERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,WORKERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: WORKERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      # Workers create their topics. A producer's typo should fail, not make another.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 2m

  redis:
    image: redis:7.4.7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      # While it loads its data, Redis answers with an error and redis-cli still exits with 0.
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 5s
      start_period: 5m

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]

volumes:
  kafka:
  redis:
