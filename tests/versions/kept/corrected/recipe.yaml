version: 1
name: kept-corrected
builder: clips
license: cc0-1.0
seed: 0
skip_bad: false
previous:
  release: inputs/previous.json
  refit: false
source:
  kind: recordings
  path: .
  metadata: inputs/metadata.jsonl
  hashes: inputs/sources.jsonl
  license: cc0-1.0
  credit: null
audio:
  sample_rate: 8000
card: inputs/card.md
exclude: inputs/excluded.json
holdout:
- name: bench
  path: inputs/holdout/1
select:
  buckets: 5
corrections: inputs/corrections.json
release:
  audio: parquet
  shard_mb: 256.0
  row_group_mb: 16.0
