# The demo: Piper speaks nine scenes, and 45 of their 90 seams are kept. It needs no key and no GPU.
version: 1
name: demo
builder: transitions
license: cc0-1.0
language: en
seed: 0
source:
  kind: generate
  path: demo-plans.yaml
  license: cc0-1.0
  tts:
    kind: piper
    model: rhasspy/piper-voices
    revision: 787e2bde51f316fdd6727dbe37b765f37c766413
    voices: [en_US-john-medium, en_US-kristin-medium, en_US-ljspeech-medium, en_US-norman-medium]
  # one_take is dealt twice: the three kinds of edit are all compared with it.
  arms: [one_take, second_take, one_take, pace_change, other_voice]
  rounds: 2
speaker: {kind: spectral}
select: {count: 45, buckets: 5}
detector: {}
embed: {kind: whisper, model: openai/whisper-small, revision: 973afd24965f72e36ca33b3055d56a652f456b4d}
card: ../cards/demo.md
