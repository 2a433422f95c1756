"""The seam detector: how likely is it that B does not continue A's take?

A `track` holds audio as frames, `sides` summarises what lies on each side of a point, `cues` compares two
sides, a `network` weighs each cue, and `evidence` puts the weights into words. `parts` and `model` do that
for two separate parts, `chain` for many takes, and `dips` and `long` for the pauses of a finished take.
`short` finds replaced words from each frame's `texture`, with the `listener`. The `scanner` runs both.
"""
