version: 1
model: model
state_dir: elsewhere
threshold: 0.25
workers: 3
device: cpu
trusted_authserv_ids: [mx.example.test]
allow: [example.com, grace@friends.example.net unauthenticated]
block: [pest@example.org, blocked.example.com]
learning:
  max_messages: 1234
actions:
  subject_prefix: "[SPAM]"
  quarantine_points: 9.5
  reject_points: 400
  on_failure: defer
  deadline_seconds: 45
limits:
  message_bytes: 20000000
  buffered_bytes: 90000000
  recipients: 50
  connections: 70
  idle_seconds: 120
proxy:
  enabled: true
  listen: "[::1]:20025"
  client_networks: [192.0.2.0/24, "::1/128"]
  relay: 127.0.0.1:20026
  before_queue: true
  xforward_networks: [192.0.2.8/32]
  tls_certificate: /etc/filterd/chain.pem
  tls_key: /etc/filterd/key.pem
  relay_tls: always
  relay_ca: /etc/filterd/ca.pem
  relay_timeout_seconds: 90
milter:
  enabled: true
  listen: unix:/run/filterd/milter.sock
  client_networks: [198.51.100.0/24]
spamd:
  enabled: true
  listen: 127.0.0.1:20783
  client_networks: [127.0.0.0/8]
  allow_tell: true
watch:
  maildirs: ["/srv/mail/*/Maildir"]
  action: tag
  junk_folder: Filtered/Junk
  learn: false
  rescan_seconds: 15
quarantine:
  keep_days: 7
metrics:
  listen: 127.0.0.1:20090
