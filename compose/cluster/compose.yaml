# A Dask scheduler and two workers. docs/reference/cluster.md says how to build their image.
# Whoever reaches the scheduler can run code on the workers, so its port is published on loopback only.
x-memrepro: &memrepro
  image: memrepro/worker
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  scheduler:
    <<: *memrepro
    command: [dask, scheduler, --no-dashboard]
    healthcheck: # listening on 8786, which is 2252 in hexadecimal; a test connection would fill its log
      test: [CMD, grep, -q, ":2252 00000000:0000 0A", /proc/net/tcp]
      interval: 2s
      start_period: 2m
    ports: ["127.0.0.1:${DASK_PORT:-8786}:8786"]

  worker:
    <<: *memrepro
    depends_on: [scheduler]
    # A thread is a case at a time. Services run as processes here, outside Dask's memory accounting.
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --memory-limit=0, --no-dashboard]
    scale: 2
    env_file: [{ path: ../../worker.env, required: false }] # the workers' own keys
