import json

import support


def test_the_recordings_arms_have_a_signal_and_no_shortcut(data, tmp_path):
    source = {"kind": "recordings", "path": str(data / "speech" / "emodb")}
    support.build(tmp_path, source=source, release={"audio": "tar"})
    targets = json.loads((tmp_path / "out" / "results.json").read_bytes())["targets"]
    assert {target["name"]: target["shortcuts"]["verdict"] for target in targets} == {
        "true_continuous": "near_chance",
        "true_same_speaker": "near_chance",
        "true_continuous_same_speaker": "near_chance",
    }
    assert targets[0]["best_feature"]["figure"]["low"] > 0.5
