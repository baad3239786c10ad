services:
  pavestream:
    build:
      context: .
      dockerfile: docker/Dockerfile
    # The service has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:${PAVESTREAM_PORT:-8000}:8000"
    environment:
      # The name by which other containers of this project call it.
      PAVESTREAM_ALLOWED_HOSTS: pavestream
    volumes:
      - data:/data
    restart: unless-stopped
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
