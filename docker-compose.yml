# One server:              docker compose up --build
# Two replicas on Redis:   docker compose --profile replicas up --build proxy
#
# The first start makes a random write key: `docker compose exec pavestream cat /data/key`.
# Ports are published to this machine alone. docs/deployment.md has the rest.

x-confined: &confined
  restart: unless-stopped
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  logging:
    driver: local

x-settings: &settings
  PAVESTREAM_WRITE_KEYS: ${PAVESTREAM_WRITE_KEYS:-}
  PAVESTREAM_READ_KEYS: ${PAVESTREAM_READ_KEYS:-}
  # The names by which other containers of this project call the servers, and any of yours.
  PAVESTREAM_ALLOWED_HOSTS: pavestream proxy replica-1 replica-2 ${PAVESTREAM_ALLOWED_HOSTS:-}

x-server: &server
  <<: *confined
  build:
    context: .
    dockerfile: docker/Dockerfile

x-replica: &replica
  <<: *server
  profiles: [replicas]
  environment:
    <<: *settings
    PAVESTREAM_REDIS_URL: unix:///run/redis/redis.sock
  volumes:
    - key:/data # holds only the key, which the replicas share
    - socket:/run/redis
  depends_on:
    redis:
      condition: service_healthy

services:
  pavestream:
    <<: *server
    ports:
      - "127.0.0.1:${PAVESTREAM_PORT:-8000}:8000"
    environment: *settings
    volumes:
      - data:/data

  replica-1: *replica
  replica-2: *replica

  redis:
    <<: *confined
    profiles: [replicas]
    image: redis:7.4
    user: redis
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      # No port and no network: only containers that mount its socket can reach it.
      - --port
      - "0"
      - --unixsocket
      - /tmp/redis.sock
      - --unixsocketperm
      - "666"
    volumes:
      - redis:/data
      - socket:/tmp # a new volume takes the mode of this folder, in which any user may write
    network_mode: none
    healthcheck:
      test: ["CMD-SHELL", "redis-cli -s /tmp/redis.sock ping | grep -q PONG"]
      interval: 5s
      start_period: 5m

  proxy:
    <<: *confined
    profiles: [replicas]
    image: nginx:1.28
    user: nginx
    command: [nginx, -p, /tmp, -e, stderr, -c, /etc/pavestream/nginx.conf]
    ports:
      - "127.0.0.1:${PAVESTREAM_PROXY_PORT:-8080}:8080"
    volumes:
      - ./docker/nginx.conf:/etc/pavestream/nginx.conf:ro
    depends_on:
      # nginx looks up the replicas' addresses when it starts.
      replica-1: &healthy
        condition: service_healthy
      replica-2: *healthy

volumes:
  data:
  key:
  redis:
  socket:
