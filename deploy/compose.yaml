# A server with PostgreSQL. In this folder:
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" >.env
#   docker compose up --detach && docker compose logs server
name: slotwise

services:
  server:
    image: ${SLOTWISE_IMAGE:-slotwise}
    build: {context: .., dockerfile: deploy/Dockerfile}
    command:
    - server
    - --listen=0.0.0.0:7420
    - --data=/var/lib/slotwise/server
    - --public-url=${SLOTWISE_PUBLIC_URL:-http://127.0.0.1:7420}
    environment:
      SLOTWISE_DATABASE: postgres://slotwise@database/slotwise
      # Apart from the URL, in which some characters would need escaping.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a password of your choice in .env}
    ports: ["${SLOTWISE_LISTEN:-127.0.0.1:7420}:7420"]
    volumes: [data:/var/lib/slotwise]
    depends_on:
      database: {condition: service_healthy}
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  database:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: slotwise
      POSTGRES_PASSWORD: *password
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, because the image's first start answers on the socket before the database is made.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=slotwise]
      interval: 2s
      retries: 60
    restart: unless-stopped

volumes:
  data:
  database:
