import pytest

from seamline import InputError
from seamline.services import openai_api
from seamline.services.redaction import NO_KEY


@pytest.mark.parametrize(
    ("address", "entrusted", "sent"),
    [
        (None, "", True),
        ("https://API.openai.com:443/v1/", "", True),
        ("http://127.0.0.1:8000/v1", "", True),
        ("http://[::1]:8000/v1", "", True),
        ("https://speech.example/v1", "https://speech.example/v1/", True),
        ("https://speech.example/v1", "", False),
        ("https://speech.example:8443/v1", "https://speech.example/v1", False),
        ("http://api.openai.com/v1", "", False),
        ("https://api.openai.com.example/v1", "", False),
        ("https://api.openai.com@speech.example/v1", "", False),
        ("https://localhost.example/v1", "", False),
    ],
)
def test_the_key_goes_to_its_vendor_this_machine_or_the_server_that_the_environment_names(
    monkeypatch, address, entrusted, sent
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    monkeypatch.setenv("OPENAI_BASE_URL", entrusted)
    assert openai_api.KEY.for_server(address) == ("sk-0123456789" if sent else NO_KEY)
    assert bool(openai_api.KEY.advice(address)) != sent


def test_a_key_that_no_header_can_hold_is_refused_unquoted(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-01234\N{HORIZONTAL ELLIPSIS}")
    with pytest.raises(InputError, match=r"^OPENAI_API_KEY holds characters that no key has"):
        openai_api.KEY.for_server(None)
