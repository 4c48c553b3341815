# /etc/shuffled/config.yaml, the same on every machine. Put your own three machines in join.
join: [host-1, host-2, host-3]
bootstrap-expect: 3

bind: 0.0.0.0:7440
metrics: 127.0.0.1:9440
data-dir: /var/lib/shuffled
secret-file: /etc/shuffled/secret
