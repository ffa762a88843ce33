exempt:
  - path: /api/health
rules:
  - name: api
    match: {path: /api/*}
    key: header:X-API-Key
    limits:
      - {name: burst, limit: 10, window: 1s}
      - {name: quota, limit: 1000, window: 1h}
