# Goes in /etc/dask on the scheduler, on each worker, and on the machine that runs paci.
distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: /etc/dask/tls/ca.crt
      scheduler: &node
        cert: /etc/dask/tls/node.crt
        key: /etc/dask/tls/node.key
      worker: *node
      client: *node
  scheduler:
    http:
      routes: []  # these pages have no TLS and no sign-in
  worker:
    http:
      routes: []
    memory:  # exports are never spilled to a worker's disk
      target: false
      spill: false
