#!/usr/bin/env bash
# A CI job with PostgreSQL, Redis and nginx on one network. It is written for Docker, and runs
# there too with DOCKER=docker. Make its image first:
#
#   hutch build --config examples/services/image.yaml -t example-services
set -euo pipefail

readonly image=example-services

docker() {
  command "${DOCKER:-hutch}" "$@"
}

clean_up() {
  docker ps -aq --filter label=example=services | xargs -r "${DOCKER:-hutch}" rm -f
  docker network rm shop
  docker volume rm orders pages
} >/dev/null

# service NAME HEALTH-COMMAND FLAG... IMAGE COMMAND...
service() {
  docker run -d --name "$1" --network shop --label example=services --restart on-failure:3 \
    --health-cmd "$2" --health-interval 200ms --health-start-period 1m "${@:3}" >/dev/null
}

await_healthy() {
  for _ in {1..600}; do
    [[ $(docker inspect -f '{{.State.Health.Status}}' "$1") != healthy ]] || return 0
    sleep 0.1
  done
  docker logs --tail 20 "$1" >&2
  return 1
}

start_database() {
  service db 'pg_isready -h db' -u postgres --stop-signal INT -v orders:/data $image database
}

job() {
  docker run --rm --network shop -e PGHOST=db -e PGUSER=postgres -v pages:/pages $image sh -ec "$1"
}

docker network create shop >/dev/null
trap clean_up EXIT
start_database
service cache 'redis-cli ping' $image redis-server --protected-mode no
service web 'curl -sI localhost' -p 127.0.0.1::80 -v pages:/var/www/html:ro \
  $image nginx -g 'daemon off;'
for name in db cache web; do
  await_healthy $name
done

job "psql -qc \"create table orders as select 'three pears' as item\""

# The rows are in the volume, so a new database has them.
docker stop db >/dev/null
docker rm db >/dev/null
start_database
await_healthy db

job 'psql -Atc "select item from orders" | redis-cli -h cache -x set order >/dev/null'
job 'redis-cli -h cache get order | head -n 1 >/pages/index.html; curl -fsS http://web/'

port=$(docker inspect -f '{{(index (index .NetworkSettings.Ports "80/tcp") 0).HostPort}}' web)
curl -fsS --noproxy '*' "http://127.0.0.1:$port/"
