# Each service ends at once on TERM, so that no side waits out a stop's timeout.
name: bench
x-service: &service
  image: app
  pull_policy: never
  command: [sh, -c, "trap exit TERM; sleep 3600 & wait"]
services:
  app: *service
  cache: *service
  db: *service
