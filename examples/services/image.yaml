# Debian's PostgreSQL, Redis and nginx in one image, with a command to start each.
base: hutch:base
packages:
  apt: [curl, nginx-light, postgresql, redis-server]
setup_script: |
  # An empty volume takes its owner from this directory.
  install -d -o postgres -g postgres -m 700 /data
  cat >/usr/local/bin/database <<'END'
  #!/bin/sh -e
  PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
  if [ ! -e /data/PG_VERSION ]; then
    initdb --no-sync --auth trust /data
    echo 'host all all samenet trust' >>/data/pg_hba.conf
  fi
  exec postgres -D /data -c listen_addresses='*'
  END
  chmod +x /usr/local/bin/database
