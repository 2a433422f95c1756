version: 1
name: seamline-clips-1
instructions: |-
  Listen to a clip of speech, and decide whether it sounds like a clean recording of one real person.

  Strong emotion, or a large change of emotion, is not a fault, and neither is an accent. Faults are
  distortion, anything that masks the words, a pace or pitch that no person would use, and a change of
  voice or room within the clip.
dimensions:
  - name: score
    question: How natural is the clip?
    scale:
      5: A clean recording of one person, as far as anyone could tell.
      4: Nobody would doubt it in ordinary listening, though close attention might find a flaw.
      3: It passes, but a flaw in the sound or the delivery can be heard.
      2: Plainly artificial, edited or damaged, though easy to follow.
      1: So artificial or damaged that following it takes effort.
      0: Not recognisable as one person speaking.
  - name: why
    question: In one sentence, what did you hear that decided the score?
    type: text
