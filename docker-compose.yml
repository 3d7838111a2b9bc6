# The demo's traffic through Kafka, with Prometheus and Grafana. Every port is on loopback.
#   docker compose up --build --scale worker=2
name: bayestream

services:
  kafka:
    image: apache/kafka:4.3.1
    # Any setting here discards all of the image's own, so this is the whole list.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      start_period: 60s

  worker:
    build: .
    command: run --config /etc/bayestream.yaml --brokers kafka:19092 --host 0.0.0.0 --allow-anonymous
    # Each worker takes one port of the range; `docker compose port worker 6066` names it.
    ports: ["127.0.0.1:6066-6075:6066"]
    volumes: ["./pipeline/demo/demo.yaml:/etc/bayestream.yaml:ro"]
    restart: on-failure
    depends_on:
      kafka: {condition: service_healthy}

  traffic:
    build: .
    command: demo --send-to kafka:19092
    healthcheck: {disable: true} # it serves nothing
    restart: on-failure
    depends_on:
      kafka: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.13.1
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./config/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:13.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/posteriors.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 30s
    depends_on:
      prometheus: {condition: service_healthy}

volumes:
  kafka:
  prometheus:
  grafana:
