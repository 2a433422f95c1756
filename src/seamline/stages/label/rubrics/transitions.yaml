version: 1
name: seamline-transitions-1
instructions: |-
  Two stretches of speech, part A and part B, have been put end to end. Listen to each alone and then to
  the result, and decide whether it sounds like one person in one unbroken take or like an edit.

  A large change of emotion is not a fault: performers are often meant to turn. What counts is whether a
  real person could have made that turn. Faults are a change of voice, room or recording quality, a step
  in loudness or pace, and a breath or a word that is broken where the parts meet.
dimensions:
  - name: score
    question: How natural is the passage from A to B?
    scale:
      5: One take by a skilled performer, as far as anyone could tell. Voice, breath, loudness, room and pace all carry over, and any turn of emotion, laugh or sigh belongs there.
      4: Nobody would doubt it in ordinary listening, though someone hunting for the seam might find it.
      3: It passes, but a small step in energy, pace or mood can be heard.
      2: Plainly two takes. The mood switches where it should travel.
      1: It jolts. Mood, loudness or tone colour changes so suddenly that B seems to come from another recording.
      0: The parts have nothing in common, and may well be different people or unrelated performances.
  - name: same_speaker
    question: Is it the same person throughout?
    type: boolean
  - name: discontinuity
    question: How much of a break is there where the parts meet?
    choices: [none, mild, severe]
  - name: why
    question: In one sentence, what did you hear that decided the score?
    type: text
