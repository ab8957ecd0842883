version: 1
loggers:
  ray.data: {level: CRITICAL, handlers: [], propagate: false}
