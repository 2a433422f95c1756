# A controlled cue study: four Piper voices say eight lines in three deliveries, and both gates check them.
# The words never tell the delivery, so a model can only get it from the cues. Afterwards:
#   seamline probe shards/cue-study --model HuggingFaceTB/SmolLM2-135M-Instruct --label delivery
version: 1
name: cue-study
builder: clips
license: cc0-1.0
language: en
seed: 0
source:
  kind: generate
  path: cue-study-lines.csv
  license: cc0-1.0
  tts:
    kind: piper
    model: rhasspy/piper-voices
    revision: 787e2bde51f316fdd6727dbe37b765f37c766413
    voices: [en_US-john-medium, en_US-kristin-medium, en_US-ljspeech-medium, en_US-norman-medium]
  deliveries:
    ordinary: {}
    urgent: {pace: 1.4, gain_db: 6}
    subdued: {pace: 0.7, gain_db: -6}
gates:
  fidelity: {model: openai/whisper-base, revision: e37978b90ca9030d5170a5c07aadb050351a65bb, language: en}
  separation: {}
split: {by: speaker, test: 0.5}
card: ../cards/cue-study.md
