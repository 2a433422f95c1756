"""The seam detector: how likely is it that B does not continue A's take?

A `track` holds audio as frames, `sides` summarises what lies on each side of a point, `cues` compares two
sides, a `network` weighs each cue, and `evidence` puts the weights into words. `parts` and `model` do that
for two separate parts, `dips` and `scanner` for every pause of a finished take, and `chain` for many takes.
"""
