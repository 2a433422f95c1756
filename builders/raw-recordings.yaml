# From long English recordings, and nothing else, to clips for training speech synthesis. It needs the extra
# `models`. Copy it, set the two licences, and name your folder:
#   seamline build builders/raw-recordings.yaml --sources my-recordings
version: 1
name: raw-recordings
builder: clips
license: unknown
language: en
seed: 0
source: {kind: recordings, path: raw, license: unknown}
audio: {sample_rate: 22050}
segment: {min_s: 2, max_s: 15}
diarize: {kind: ge2e}
transcribe:
  model: openai/whisper-small
  revision: 973afd24965f72e36ca33b3055d56a652f456b4d
  words: true
  aligner: facebook/wav2vec2-base-960h
  aligner_revision: 22aad52d435eb6dbaf354bdad9b0da84ce7d6156
quality: {}
dedupe: {}
filter:
  snr_db: {min: 20}
  clipped_share: {max: 0.001}
  lufs: {min: -45}
  overlap_s: {max: 0.1}
  background_db: {max: -20}
  reverb_db: {max: -15}
  speaker_confidence: {min: 0.8, nulls: keep}
  text_confidence: {min: 0.7, nulls: keep}
  bandwidth_hz: {min: 6000}  # leaves out telephone speech
normalize: {lufs: -23, trim: true}
# split: {by: speaker, test: 0.1}
