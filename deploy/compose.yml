# Two nodes on Postgres, behind one address. With the two secrets in the environment:
#
#   docker compose -f deploy/compose.yml up --build
name: freshet

x-node: &node
  build: ..
  restart: unless-stopped
  environment:
    FRESHET_PUBLIC_URL: ${FRESHET_PUBLIC_URL:-http://localhost:1234}
    FRESHET_ADMIN_TOKEN: ${FRESHET_ADMIN_TOKEN:?set it to a long random string}
    FRESHET_DATABASE_URL: postgres://freshet@postgres/freshet?sslmode=disable
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a long random string}
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy

services:
  node1: *node
  node2: *node

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: caddy run --adapter caddyfile --config /etc/caddy/Caddyfile
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    ports:
      - 127.0.0.1:1234:1234

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: freshet
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username freshet
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
