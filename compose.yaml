# PostgreSQL, Redis, gunicorn, Celery and a TLS proxy. docs/deployment.md says what to put in .env.
name: rotwatch

x-rotwatch: &rotwatch
  build: .
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    DATABASE_URL: postgres://rotwatch:${POSTGRES_PASSWORD:?}@postgres/rotwatch
    CELERY_BROKER_URL: redis://redis/0
    ROTWATCH_SECRET_KEY: ${ROTWATCH_SECRET_KEY:?}
    ROTWATCH_BASE_URL: ${ROTWATCH_BASE_URL:?}
    ROTWATCH_PROXY_COUNT: "1"
    ROTWATCH_LOG_FORMAT: json
    ROTWATCH_LOG_LEVEL: info
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  migrate:
    <<: *rotwatch
    command: rotwatch manage migrate
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *rotwatch
    command: gunicorn -c python:rotwatch.gunicorn --bind 0.0.0.0:8000
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *rotwatch
    command: celery -A rotwatch worker --pool threads --concurrency 4

  beat:
    <<: *rotwatch
    command: celery -A rotwatch beat

  proxy:
    image: nginx:stable
    restart: unless-stopped
    ports: ["443:443"]
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./deploy/tls:/etc/nginx/tls:ro
    depends_on: [web]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: rotwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username rotwatch
      interval: 2s
      retries: 30

  # Pending work is in PostgreSQL, so Redis needs no volume.
  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  postgres:
