# Each service ends at once on TERM, so that no side waits out a stop's timeout.
name: bench
x-service: &service
  image: app
  pull_policy: never
  command: [sh, -c, "trap exit TERM; sleep 3600 & wait"]
services:
  app:
    <<: *service
    ports: ["127.0.0.1::8080"]
    depends_on: [cache, db]
  cache:
    <<: *service
    ports: ["127.0.0.1::6379"]
  db:
    <<: *service
    ports: ["127.0.0.1::5432"]
    volumes: ["data:/data"]
volumes:
  data:
