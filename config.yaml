# Every setting of filterd, with its default. Give the file with --config, or name it in
# FILTERD_CONFIG. Leave out what you do not change.

# The version of this file's format.
version: 2

# A model bundle made by `filterd train`. Null is the shipped one.
model: null

# Where state is kept. Null is systemd's STATE_DIRECTORY if that is set, and otherwise
# ~/.local/state/filterd (or filterd under XDG_STATE_HOME).
state_dir: null

# Where lessons, lists, the quarantine and the history are kept. Null is the state directory. Hosts
# that name one PostgreSQL database share them: postgresql://filterd@db.example.org/filterd
database: null

# The points, as in X-Spam-Score, from which a message is spam. Lower catches more of both kinds.
required_points: 5

# Processes that score mail. Null is one for each core.
workers: null

# Where the networks run: cpu, gpu, or auto, which takes a GPU for training and for large scans.
device: auto

# Whether the words in pictures are read, if the ocr extra is installed.
ocr: true

# Whether pictures and attachments may go unread once mail is surely spam, with at least 10 points.
# Turn it off if a Sieve script or another program acts on a higher score. It has no effect once
# the site has rules, lessons or known correspondents.
shortcircuit: true

# Your own domains, each with its subdomains. Mail from outside that claims one and fails to prove
# it, or comes from a look-alike of one, is spam.
own_domains: []

# Networks whose mail is outgoing, as that of logged-in users is, such as 192.0.2.0/24.
own_networks: []

# People whom forgers pose as, with their addresses outside own_domains, if any. The name with any
# other address is spam. For example: {Ann Lee: [ann.lee@example.net]}
protected_names: {}

# Each user's other addresses and maildirs, which share that user's lessons and quarantine.
# For example: {bob@example.org: [robert@example.org, /srv/mail/1001]}
aliases: {}

# The characters that start an address's extension, so that bob+shop@ is bob@. It may be empty.
recipient_delimiter: "+"

dns:
  # Whether senders are verified by SPF, DKIM, DMARC and ARC. With auto, the proxies, the milter and
  # spamd do it. With true, the pipe and the watchers do too. With false, nothing is asked.
  enabled: auto
  # Resolvers, such as 127.0.0.1:53. Empty is the system's.
  nameservers: []
  # How long a message waits for its look-ups. What has no answer by then counts for nothing.
  # A sixth of actions.deadline_seconds is the most that applies.
  timeout_seconds: 3

# DNS lists to ask about clients and domains, such as spamhaus-zen. Each has terms of use,
# and learns who writes to you: see docs/identity.md.
dns_lists: []

# The name in filterd's own Authentication-Results. Null is "filterd." and the host name.
authserv_id: null

# The names that your own servers write first in Authentication-Results. A pass is believed only
# from these, so those servers must remove incoming headers that carry their name (RFC 8601, 5).
trusted_authserv_ids: []

# Forwarders and lists whose ARC seal proves the sender that they verified, such as example.edu.
trusted_arc_sealers: []

# Your other mail servers that pass mail on to this one, such as 192.0.2.25 or 10.0.0.0/24. Their
# Received headers are believed, so that the client is whoever sent the message to them.
trusted_relays: []

# Senders whose mail is never spam: ann@example.com, or example.com with its subdomains. An entry
# needs the sender to be verified, unless it ends in the word unauthenticated.
allow: []

# Senders whose mail is always spam. The entry that names a sender most closely wins.
block: []

# Other points for any test, such as {LURE: 0.5, NO_REVERSE_NAME: 0}.
test_points: {}

# Your own conditions, with points, verdicts or settings for a domain or a user: see docs/rules.md.
rules: []

learning:
  # The most messages that are remembered, for the site and for each user. Past it, the oldest of
  # the commoner kind are forgotten.
  max_messages: 50000
  # How many users must say the same of a sender or a text, with none against, for the site to learn it.
  agreeing_users: 3
  # Addresses that never get good mail. What they are sent is spam, and the site learns it.
  traps: []
  # Whether the people whom your users write to, and their replies, get credit.
  from_outgoing: true

# What the proxies, the milter, spamd and the pipe do with a message besides tagging it. Not every
# one of them can quarantine or reject: see docs/scoring.md.
actions:
  # Put before the subject of spam, such as "[SPAM]". It breaks that message's DKIM signature.
  subject_prefix: null
  # The points from which a message is quarantined. Null is never.
  quarantine_points: null
  # The points from which a message is rejected. Null is never. The proxy needs proxy.before_queue.
  reject_points: null
  # When scoring fails or is late: pass sends the message on marked UNSCANNED, defer asks for a retry.
  on_failure: pass
  # How long a message may wait for its score, unless it is already in a mailbox.
  deadline_seconds: 20
  # Mail from logged-in users and own_networks: pass sends it on untagged, filter treats it as any
  # other. Either way, its spam is logged and counted.
  outgoing: pass

limits:
  # The CPU time that reading and scoring one message may take, and as much again for each 25 MiB.
  # One that needs more is judged on what can be read more cheaply. Raise it on a slow machine.
  cpu_seconds: 1
  # The memory that it may take, besides four times its own size.
  memory_bytes: 262144000
  # The rest are for the proxies, the milter and spamd together.
  # The largest message. Keep it at or above your mail server's own limit. The milter treats a
  # larger one as actions.on_failure says.
  message_bytes: 104857600
  # The most message data and envelopes in memory at once. Past it, senders are asked to retry.
  buffered_bytes: 419430400
  # The most recipients of one message. The sender delivers to the rest in a second transaction.
  recipients: 1000
  # The most open connections.
  connections: 1000
  # How long a client may stay silent. The milter allows 12 times as long while the mail server
  # waits for its own client.
  idle_seconds: 300

proxy:
  # Whether `filterd serve` runs it.
  enabled: false
  # HOST:PORT, or unix:PATH.
  listen: 127.0.0.1:10025
  # The only clients accepted, such as 192.0.2.0/24. Needed when listening beyond loopback.
  client_networks: []
  # The next hop.
  relay: 127.0.0.1:10026
  # True if the sender is still connected, as with smtpd_proxy_filter. Only then is refusing safe.
  before_queue: false
  # The clients whose XFORWARD is accepted and passed on.
  xforward_networks: [127.0.0.0/8, "::1/128"]
  # A PEM certificate chain. With it, STARTTLS is offered.
  tls_certificate: null
  # Its key. Null if the key is in the same file.
  tls_key: null
  # STARTTLS to the next hop, verified: always, never, or auto, which is always except on loopback.
  relay_tls: auto
  # PEM certificates to verify the next hop with. Null is the system's.
  relay_ca: null
  # How long the next hop may take over each step. Its reply to a whole message may take ten times
  # as long, since giving up on that one can make a duplicate.
  relay_timeout_seconds: 60

lmtp:
  # Whether `filterd serve` runs it.
  enabled: false
  # HOST:PORT, or unix:PATH.
  listen: 127.0.0.1:10028
  # The only clients accepted. Needed when listening beyond loopback.
  client_networks: []
  # The LMTP server that delivers.
  relay: unix:/run/dovecot/lmtp
  # The clients whose XFORWARD is accepted.
  xforward_networks: [127.0.0.0/8, "::1/128"]
  # As for the proxy.
  tls_certificate: null
  # As for the proxy.
  tls_key: null
  # As for the proxy.
  relay_tls: auto
  # As for the proxy.
  relay_ca: null
  # As for the proxy.
  relay_timeout_seconds: 60

milter:
  # Whether `filterd serve` runs it.
  enabled: false
  # HOST:PORT, or unix:PATH.
  listen: 127.0.0.1:10027
  # The only clients accepted. Needed when listening beyond loopback.
  client_networks: []

spamd:
  # Whether `filterd serve` runs it.
  enabled: false
  # HOST:PORT, or unix:PATH.
  listen: 127.0.0.1:783
  # The only clients accepted. Needed when listening beyond loopback.
  client_networks: []
  # Whether clients may have messages learned, as with `spamc -L`.
  allow_tell: false

watch:
  # Paths or globs of maildirs. With any, `filterd serve` runs the watcher.
  maildirs: []
  # What happens to spam: move it to Junk, tag it where it is, or quarantine it.
  action: move
  # The folder for spam. Null is the one that the maildir has for it, or else a new "Junk".
  junk_folder: null
  # Whether moving mail into and out of that folder is learned from.
  learn: true
  # How often to look for new maildirs, and for changes whose events were lost.
  rescan_seconds: 60

imap:
  # Mailboxes at a provider, each as {host: ..., user: ..., password_file: ...}: see docs/imap.md.
  # With any, `filterd serve` runs `filterd imap` too.
  accounts: []
  # Whether moving mail into and out of Junk is learned from.
  learn: true
  # How often to look at Junk, and at the inbox if the server cannot tell of new mail by IDLE.
  poll_seconds: 15

quarantine:
  # The age at which `filterd quarantine expire` deletes a message. Nothing else ever does.
  keep_days: 30

history:
  # Whether the daemons store what became of each message: its envelope, From, subject and reasons.
  enabled: true
  # How long that is kept.
  keep_days: 30
  # About the most room that it takes. Past it, the oldest rows go. A row takes about 2 kB.
  max_bytes: 2147483648

web:
  # Whether `filterd serve` runs the console.
  enabled: false
  # HOST:PORT, or unix:PATH. It speaks plain HTTP, so others reach it through a TLS proxy.
  listen: 127.0.0.1:10029
  # The only clients accepted. Needed when listening beyond loopback.
  client_networks: []
  # Where browsers reach it, such as https://mail.example.org/filterd. Digests need it.
  url: null
  # How long the link in a digest opens its user's page.
  link_days: 7

digest:
  # The From of `filterd quarantine digest`. Null is postmaster at the first of own_domains.
  sender: null

metrics:
  # A loopback HOST:PORT for /metrics and /health. Null is off.
  listen: null
