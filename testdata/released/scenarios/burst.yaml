name: burst
description: After a quiet spell, the token bucket passes a burst at once and the leaky bucket paces it.

limit: 5
window: 1s
burst: 40
duration: 15s

# Both admit the same requests. Look at when each serves them.
runs:
  - algo: token-bucket
  - algo: leaky-bucket

# 50 requests within a tenth of a second. An open loop, since users would wait
# in the leaky bucket's queue and so send less.
clients:
  - {name: burst, rps: 500, start: 3s, stop: 3.1s}
