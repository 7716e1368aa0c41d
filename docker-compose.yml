# Redis and three workers. docs/cluster.md has more.
#
#   docker compose up -d
#   docker compose run --rm -T crawler run https://example.com --workers 0 -o - > pages.jsonl
#
# With the API, the dashboard, and workers for all crawls:
#
#   export CRAWL_API_TOKEN=$(openssl rand -hex 24)
#   docker compose --profile pool up -d

x-crawler: &crawler
  # `up` builds it.
  image: ${CRAWLER_IMAGE:-crawler-project}
  pull_policy: never
  init: true
  environment:
    REDIS_URL: redis://redis:6379
    # Workers stay when a crawl is finished, and take the next seed.
    CRAWL_KEEP_ALIVE: "true"
  volumes:
    - files:/data
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7}
    command: >-
      redis-server --dir /data --appendonly yes --aof-load-truncated no --protected-mode no
      --maxmemory ${REDIS_MAXMEMORY:-0} --maxmemory-policy noeviction
    # It has no password, so no other machine may reach it.
    ports:
      - "127.0.0.1:${REDIS_PORT:-6379}:6379"
    volumes:
      - redis:/data
    healthcheck:
      # redis-cli exits 0 on the error that Redis answers with while it is loading.
      test: redis-cli ping | grep -q PONG
      interval: 2s
      timeout: 2s
      retries: 150
    restart: unless-stopped

  worker:
    <<: *crawler
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.13-slim}
    deploy:
      replicas: 3
    restart: unless-stopped
    # A worker needs up to 10 s to finish what is in flight and hand back the rest.
    stop_grace_period: 15s

  pool:
    <<: *crawler
    command: crawler work ${POOL_FLAGS:-}
    deploy:
      replicas: 2
    restart: unless-stopped
    stop_grace_period: 15s
    profiles: ["pool"]

  serve:
    <<: *crawler
    command: crawler serve --host 0.0.0.0 ${SERVE_FLAGS:-}
    environment:
      REDIS_URL: redis://redis:6379
      # The server does not start without it. `:?` here would also stop a plain `up`.
      CRAWL_API_TOKEN: ${CRAWL_API_TOKEN:-}
    # It speaks plain HTTP.
    ports:
      - "127.0.0.1:${API_PORT:-3002}:3002"
    healthcheck:
      test: python3 -c "import urllib.request as r; r.urlopen('http://127.0.0.1:3002/healthz')"
      interval: 5s
      timeout: 10s
      start_period: 30s
    restart: unless-stopped
    profiles: ["pool"]

  # The command line: docker compose run --rm crawler status
  crawler:
    <<: *crawler
    entrypoint: ["crawler"]
    command: ["--help"]
    profiles: ["cli"]

volumes:
  redis:
  files:
