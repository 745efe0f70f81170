# Kafka, Redis and two workers on one machine. The servers have no passwords, so every port is
# published on loopback only. See docs/operations.md.
#
#   echo "RECALLSTREAM_HTTP_TOKEN=$(openssl rand -hex 32)" >> .env
#   docker compose up --build --wait
#   docker compose --profile cluster up --build --wait cluster-worker   # Or on a Redis Cluster.
name: recallstream

x-worker: &worker
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment: &settings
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

x-redis: &redis
  image: &redis-image redis:7.4.7-alpine
  command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
  restart: unless-stopped
  healthcheck:
    # While it loads its data, Redis answers with an error and redis-cli still exits with 0.
    test: [CMD-SHELL, redis-cli ping | grep -q PONG]
    interval: 5s
    timeout: 5s
    start_period: 5m

x-node: &node
  <<: *redis
  profiles: [cluster]
  command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --cluster-enabled, "yes"]

services:
  kafka:
    image: apache/kafka:4.4.0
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
    <<: *redis
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]

  # Three primaries and their replicas. They remember each other by address, so those are fixed.
  node-1: { <<: *node, volumes: ["node-1:/data"], networks: { cluster: { ipv4_address: 172.29.79.11 } } }
  node-2: { <<: *node, volumes: ["node-2:/data"], networks: { cluster: { ipv4_address: 172.29.79.12 } } }
  node-3: { <<: *node, volumes: ["node-3:/data"], networks: { cluster: { ipv4_address: 172.29.79.13 } } }
  node-4: { <<: *node, volumes: ["node-4:/data"], networks: { cluster: { ipv4_address: 172.29.79.14 } } }
  node-5: { <<: *node, volumes: ["node-5:/data"], networks: { cluster: { ipv4_address: 172.29.79.15 } } }
  node-6: { <<: *node, volumes: ["node-6:/data"], networks: { cluster: { ipv4_address: 172.29.79.16 } } }

  create-cluster:
    image: *redis-image
    profiles: [cluster]
    networks: [cluster]
    command:
      - sh
      - -c
      - >-
        redis-cli -u "redis://$$0" cluster info | grep -q slots_assigned:16384 ||
        redis-cli --cluster create "$$0" "$$@" --cluster-replicas 1 --cluster-yes
      - 172.29.79.11:6379
      - 172.29.79.12:6379
      - 172.29.79.13:6379
      - 172.29.79.14:6379
      - 172.29.79.15:6379
      - 172.29.79.16:6379
    depends_on:
      node-1: { condition: service_healthy }
      node-2: { condition: service_healthy }
      node-3: { condition: service_healthy }
      node-4: { condition: service_healthy }
      node-5: { condition: service_healthy }
      node-6: { condition: service_healthy }

  cluster-worker:
    <<: *worker
    profiles: [cluster]
    ports: ["127.0.0.1:8082:8080"]
    networks: [default, cluster]
    environment:
      <<: *settings
      RECALLSTREAM_REDIS: redis://node-1:6379
      # Workers on two stores must not share consumer groups.
      RECALLSTREAM_PREFIX: cluster.
    depends_on:
      kafka: { condition: service_healthy }
      create-cluster: { condition: service_completed_successfully }

networks:
  cluster:
    ipam: { config: [subnet: 172.29.79.0/24] }

volumes:
  kafka:
  redis:
  node-1:
  node-2:
  node-3:
  node-4:
  node-5:
  node-6:
