# Three nodes on one machine, which all see /data. docs/operators/deploy.md says how to start them.
name: shuffled

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  command:
    - start-node
    - --bind=0.0.0.0:7440
    - --join=host-1,host-2,host-3
    - --bootstrap-expect=3
    # Without these, each node would take all the machine's cores and half its memory.
    - --slots=2
    - --memory=1GiB
  environment:
    SHUFFLED_SECRET_FILE: /run/secrets/cluster
  secrets: [cluster]
  healthcheck:
    test: [CMD, shuffled, nodes]
    interval: 10s
  restart: on-failure
  stop_grace_period: 15m

services:
  host-1:
    <<: *node
    hostname: host-1
    volumes: ["host-1:/var/lib/shuffled", "data:/data"]
  host-2:
    <<: *node
    hostname: host-2
    volumes: ["host-2:/var/lib/shuffled", "data:/data"]
  host-3:
    <<: *node
    hostname: host-3
    volumes: ["host-3:/var/lib/shuffled", "data:/data"]

volumes: {host-1: {}, host-2: {}, host-3: {}, data: {}}

secrets:
  # A file would keep its owner and mode in the container, where the nodes' account could not read it.
  cluster: {environment: CLUSTER_SECRET}
