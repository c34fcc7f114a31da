# From the repository's root:
#   docker build -f deploy/Dockerfile -t slotwise .
# Or, from a folder that holds a binary named slotwise, with no compiling:
#   docker build -f PATH/deploy/Dockerfile -t slotwise --build-arg BINARY=given .
ARG BINARY=compiled
ARG BASE=debian:trixie-slim

FROM rust:1-trixie AS compiled
RUN apt-get update && apt-get install -y --no-install-recommends npm && rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --locked --release && mv target/release/slotwise /

FROM scratch AS given
COPY slotwise /

FROM $BINARY AS binary

FROM $BASE
# The authorities that S3, PostgreSQL, sign-in providers and webhooks are checked against.
RUN [ -s /etc/ssl/certs/ca-certificates.crt ] || { apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists/*; }
RUN echo slotwise:x:65532:65532::/var/lib/slotwise:/bin/false >>/etc/passwd && \
    mkdir -p /var/lib/slotwise && chown 65532:65532 /var/lib/slotwise
COPY --from=binary /slotwise /usr/bin/
USER 65532:65532
EXPOSE 7420
ENTRYPOINT ["slotwise"]
CMD ["server", "--listen", "0.0.0.0:7420", "--data", "/var/lib/slotwise/server"]
