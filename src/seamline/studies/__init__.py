"""Studies of a release or a judge: training heads, the cue probe and `judge check`."""
