# A job manager and two task managers:  docker compose -f deploy/compose.yaml up --build --detach
name: tailrace

x-tailrace: &tailrace
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TAILRACE_JOBMANAGER: jobmanager:6123

services:
  jobmanager:
    <<: *tailrace
    command: >
      jobmanager --bind 0.0.0.0:6123 --state-dir /var/lib/tailrace --checkpoint-dir /data/checkpoints
      --rest-bind-address 0.0.0.0 --rest-port 8081
    ports: ["127.0.0.1:6123:6123", "127.0.0.1:8081:8081"]
    volumes:
      - secret:/etc/tailrace # The job manager makes the secret when it first starts.
      - state:/var/lib/tailrace
      - data:/data
    healthcheck:
      test: [CMD, tailrace, cluster, status]
      interval: 15s
      timeout: 10s
      start_period: 30s

  taskmanager:
    <<: *tailrace
    command: [taskmanager, --slots, "2"]
    depends_on: [jobmanager] # So that they stop first, and can take their last checkpoints.
    deploy:
      replicas: 2
    volumes:
      - secret:/etc/tailrace:ro
      - data:/data
    stop_grace_period: 90s # It hands its work over at a checkpoint, which may take a minute.

volumes:
  secret:
  state:
  data:
