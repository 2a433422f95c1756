"""Firefox, driven by its own Marionette protocol: Playwright drives only builds of its own making."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

PATIENCE_S = 120
ENTER, CONTROL = "\ue007", "\ue009"
_PREFERENCES = {
    "marionette.port": 0,  # any free one, which it writes into the profile
    # With --offline, these keep it from calling home.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # Fewer processes start sooner.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "browser.startup.page": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


def until(find):
    """The first value of `find` that is true."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < deadline, "Firefox did not get there"
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, stream, downloads):
        self._stream, self.downloads = stream, downloads
        self._read()  # its greeting
        self.send("NewSession", timeouts={"implicit": 1000 * PATIENCE_S})

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._read()
        assert not error, error
        return result.get("value", result) if isinstance(result, dict) else result

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def wait_for(self, expression):
        return until(lambda: self.evaluate(expression))

    def _element(self, selector):
        (name,) = self.send("FindElement", using="css selector", value=selector).values()
        return name

    def click(self, selector):
        self.send("ElementClick", id=self._element(selector))

    def type(self, selector, text):
        """Into a file chooser, this chooses that path."""
        self.send("ElementSendKeys", id=self._element(selector), text=text)

    def press(self, *chords):
        """Each is one key, or several that are held together, sent to whatever has the focus."""
        actions = [
            {"type": kind, "value": key}
            for chord in chords
            for kind, keys in (("keyDown", chord), ("keyUp", chord[::-1]))
            for key in keys
        ]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def new_tab(self):
        self.send("SwitchToWindow", handle=self.send("NewWindow", type="tab")["handle"])


@contextmanager
def started(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Firefox is missing: run scripts/tools/install_test_programs.sh"
    preferences = _PREFERENCES | {"browser.download.dir": str(profile / "downloads")}
    (profile / "downloads").mkdir()
    (profile / "user.js").write_text(
        "".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()
        )
    )
    command = [program, "--headless", "--marionette", "--offline", "--no-remote", "--profile", profile]
    home = os.environ | {"HOME": str(profile)}
    with subprocess.Popen(command, env=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            note = profile / "MarionetteActivePort"
            port = int(until(lambda: note.exists() and note.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), PATIENCE_S) as link,
                link.makefile("rwb") as stream,
            ):
                yield Firefox(stream, profile / "downloads")
        finally:
            process.kill()
