# A node and a half, and a root in the middle. The half node's four NICs set the floor.
cluster: {preset: ideal}
collective: {op: broadcast, ranks: 0-11, root: 5, size: 1 GB}
expect:
  floor_s: {min: 4.99 ms, max: 5.01 ms}
  time_s: {max: 5.5 ms}
