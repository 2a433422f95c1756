import subprocess
import sys

PROGRAM = """
import signal, sys, time
import seamline.cli.app, seamline.engine.upkeep

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def work(*_, **__):
    Interrupted()
    time.sleep(30)

seamline.engine.store.Store = work
sys.argv = ["seamline", "cache"]
seamline.cli.app.main()
"""


def test_a_ctrl_c_that_lands_in_a_destructor_still_stops_the_command():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (run.returncode, run.stderr.strip()) == (130, "")
