# PACI_EXPORTS=/mnt/topographer/exports POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up -d
services:
  paci:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    environment:
      PACI_DATABASE_URL: postgresql+psycopg://paci@database/paci
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      TZ: ${TZ:-UTC}
    volumes:
      - archive:/archive
      # - ./paci.toml:/archive/paci.toml:ro
      - ${PACI_EXPORTS:?name the export folder}:/exports:ro
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: paci
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      TZ: ${TZ:-UTC}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=paci]
      interval: 5s
      retries: 20

# Nothing leaves this network. Remove `internal` to reach a mail or Prefect server.
networks:
  default:
    internal: true

volumes:
  archive:
  database:
