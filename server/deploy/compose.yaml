# One machine with an NVIDIA GPU: the gateway, vLLM, Prometheus and Grafana. docs/deploy.md has the steps.
name: sayable

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # It rotates, which the default driver doesn't.

services:
  gateway:
    <<: *service
    build: { context: ../.., target: gateway }
    environment:
      SAYABLE_API_KEY: ${SAYABLE_API_KEY:?put a key for callers in server/deploy/.env, as docs/deploy.md shows}
      SAYABLE_ADMIN_KEY: ${SAYABLE_ADMIN_KEY:?put a key for adapters in server/deploy/.env, as docs/deploy.md shows}
      SAYABLE_UPSTREAM: http://vllm:8000
      HF_HOME: /cache/huggingface # With the model's files, a pushed adapter's shapes are checked before vLLM sees it.
    ports: ["${GATEWAY_ADDRESS:-127.0.0.1}:8080:8080"]
    networks: [default, engines]
    volumes: ["data:/data", "adapters:/data/adapters", "cache:/cache:ro"]
    stop_grace_period: 30s # Replies get 25 s to finish.
    depends_on: [vllm] # So that vLLM stops last.

  # It publishes no port, since anyone who reaches it can load adapters.
  vllm:
    <<: *service
    image: ${VLLM_IMAGE:-vllm/vllm-openai:v0.32.0}
    user: "2000:0"
    command: >-
      ${MODEL:-HuggingFaceTB/SmolLM2-360M-Instruct}
      --enable-lora --max-loras 4 --max-cpu-loras 16 --max-lora-rank 64
      --shutdown-timeout 25 --disable-uvicorn-access-log ${VLLM_ARGS:-}
    environment:
      VLLM_ALLOW_RUNTIME_LORA_UPDATING: "1"
      VLLM_NO_USAGE_STATS: "1"
      HF_TOKEN:
    networks: [engines]
    volumes: ["adapters:/data/adapters:ro", "cache:/home/vllm/.cache"]
    shm_size: 8gb # The processes of a model that is split over GPUs talk through it.
    stop_grace_period: 40s
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a password in server/deploy/.env, as docs/deploy.md shows}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sayable.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/sayable.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/sayable.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/sayable.json:ro
      - grafana:/var/lib/grafana

networks:
  default:
  engines:

volumes:
  adapters:
  cache:
  data:
  grafana:
  prometheus:
