# From the top of a clone: docker build -f deploy/Dockerfile -t shuffled .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

# Streaming jobs need a shell, and whatever they call: add Python or the like in an image that starts from this one.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 7440 --home-dir /var/lib/shuffled shuffled && install -d -o shuffled -g shuffled /var/lib/shuffled /data
COPY --from=build /src/bin/shuffled /usr/local/bin/shuffled
USER 7440:7440
ENV SHUFFLED_DATA_DIR=/var/lib/shuffled
ENV SHUFFLED_SECRET_FILE=/var/lib/shuffled/secret
VOLUME /var/lib/shuffled
EXPOSE 7440/tcp 7440/udp
# tini collects the processes that jobs' commands leave behind.
ENTRYPOINT ["tini", "--", "shuffled"]
CMD ["start-node", "--bind", "0.0.0.0:7440"]
