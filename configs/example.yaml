# Settings for `shuffled start-node --config FILE`; clients read the same file. Every key is optional.
# Each has a flag of the same name and a variable: data-dir is --data-dir and SHUFFLED_DATA_DIR.
# A flag beats a variable, which beats this file. A list may also be written "a, b".

# How `shuffled nodes` and node:// URLs call this node. Default: the host's name and four characters of the node's ID.
name: node1

# The node's one port, TCP and UDP. Default: 127.0.0.1:7440, which other machines cannot reach.
bind: 0.0.0.0:7440

# Where other nodes reach that port. Default: the bound address; for 0.0.0.0, the one that reaches the nodes in join.
advertise: 10.0.0.1:7440

# The node's identity, the replicated log, and jobs' files and logs. Default: ~/.local/state/shuffled/node-PORT.
data-dir: /var/lib/shuffled

# Spills and map output; list one folder for each disk. Default: scratch/ in the data directory.
scratch-dir:
  - /mnt/disk1/shuffled
  - /mnt/disk2/shuffled

# Nodes of the cluster; one that answers is enough. Without it, a new node founds a cluster.
join: [10.0.0.1, 10.0.0.2, 10.0.0.3]

# Lets all nodes share one file: the nodes in join, exactly this many, found the cluster once all of them answer.
bootstrap-expect: 3

# Tasks that run at once. Default: the CPUs of the machine or its cgroup.
slots: 8

# For all slots' buffers, codecs and workers together. Default: half the memory of the machine or its cgroup.
memory: 4GiB

# Metrics and health, in plain HTTP and without the secret. Default: off.
metrics: 127.0.0.1:9440

# Folders that jobs may use as node://NAME/path. With :ro they may only read.
share:
  - /srv/results
  - /var/log/app:ro

# The same on every node and client. Default: shuffled/secret in the user's config folder, such as ~/.config.
secret-file: /etc/shuffled/secret

# The nodes that clients ask. Default: the node at bind.
cluster: [10.0.0.1, 10.0.0.2, 10.0.0.3]

# text or json.
log-format: text

# debug, info, warn or error. The lines of Raft and gossip are at debug.
log-level: info

# Defaults for jobs, under our names or Hadoop's; `shuffled help settings` lists them. Keep them the same on all nodes.
job:
  mapred.reduce.tasks: 2
  split.size: 128MiB
