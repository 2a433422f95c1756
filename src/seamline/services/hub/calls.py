"""Calls to the Hub are retried, and their errors name a remedy and hold no secret."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from json import JSONDecodeError
from typing import Any, TypeVar

from seamline.errors import InputError, SeamlineError, ServiceError
from seamline.io.progress import log
from seamline.services.redaction import redact
from seamline.services.retry import RETRIES, CallFailed, retried, retry_after

T = TypeVar("T")


class NotOnHub(InputError):
    """No such repository, revision or file, as far as this token can see."""


class HeadMoved(ServiceError):
    """Someone else committed first."""


class Overloaded(ServiceError):
    """The request was too large, or failed without a clear reply. It may have been carried out."""


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True


@contextmanager
def _redacted_logs() -> Iterator[None]:
    loggers = [logging.getLogger(f"huggingface_hub.{name}") for name in ("utils._http", "file_download")]
    for logger in loggers:
        logger.addFilter(_redact_record)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(_redact_record)


def _network_cause(error: BaseException | None) -> BaseException | None:
    """The client wraps what went wrong in errors of several types."""
    from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]

    # A proxy's error page reaches the caller as a reply that is not JSON.
    kinds = (HTTPError, ConnectionError, TimeoutError, JSONDecodeError)
    while error is not None and not isinstance(error, kinds):
        error = error.__cause__ or error.__context__
    return error


def _asked_wait(response: Any) -> float | None:
    headers = response.headers if response is not None and response.status_code in (429, 503) else {}
    window = re.search(r"r=0;\s*t=(\d+)", headers.get("RateLimit", ""))
    return retry_after(headers) or (int(window[1]) if window else None)


def _explain(what: str, error: BaseException) -> SeamlineError:
    response = getattr(error, "response", None)
    status = response.status_code if response is not None else None
    said = getattr(error, "server_message", None) or ("" if status else str(error) or type(error).__name__)
    cause = redact(" ".join(f"{status or ''} {said}".split())).rstrip(".")
    if type(error).__name__ in ("RepositoryNotFoundError", "RevisionNotFoundError") or status == 404:
        return NotOnHub(f"Cannot {what} ({cause}). Check the name; a private dataset needs `hf auth login`.")
    if status in (401, 403):
        return InputError(
            f"Cannot {what} ({cause}). Run `hf auth login`, or set HF_TOKEN to a token with access to it."
        )
    if status == 412:
        return HeadMoved(f"Cannot {what}: someone else committed first.")
    if status in (400, 422):
        return InputError(f"Cannot {what}: the Hub refused it ({cause}).")
    if status == 413:
        return Overloaded(f"Cannot {what}: the request is too large for the Hub ({cause}).")
    kind = Overloaded if status in (None, 408) or (status or 0) >= 500 else ServiceError
    return kind(f"Cannot {what} ({cause}). Run it again to resume.")


def hub_call(what: str, call: Callable[[], T], *, repeatable: bool = True) -> T:
    """Retry rate limits, server errors and dropped connections. `what` completes "Cannot ...".

    A call that is not `repeatable` is retried only after a 429, which says that it was not carried out.
    """
    from huggingface_hub.errors import OfflineModeIsEnabled

    def attempt() -> T:
        try:
            with _redacted_logs():
                return call()
        except SeamlineError:
            raise
        except UnicodeEncodeError:
            raise InputError(
                f"Cannot {what}: the token or a name holds a character that cannot be sent. "
                "Run `hf auth login`, or set HF_TOKEN again."
            ) from None
        except Exception as error:
            cause = _network_cause(error)
            if cause is None and isinstance(error, OSError) and error.errno:
                raise
            response = getattr(cause, "response", None)
            if response is None:
                passing = repeatable and cause is not None and not isinstance(cause, OfflineModeIsEnabled)
            else:
                status = response.status_code
                passing = status == 429 or (repeatable and (status == 408 or status >= 500))
            explained = _explain(what, cause or error)
            raise CallFailed("transient" if passing else "fatal", "", _asked_wait(response)) from explained

    def sleep(seconds: float) -> None:
        log.info("Could not %s. Trying again in %.0f s.", what, seconds)
        time.sleep(seconds)

    try:
        return retried(attempt, RETRIES, sleep)
    except CallFailed as failure:
        assert failure.__cause__
        raise failure.__cause__ from None  # not chained: the client's own message may hold a signed address


@contextmanager
def client_bars(wanted: bool = True) -> Iterator[None]:
    """Let the client draw its progress bars on a terminal only: it would fill a log with them."""
    from huggingface_hub import constants

    utils = import_module("huggingface_hub.utils")  # whose lazy exports mypy cannot see
    chosen = constants.HF_HUB_DISABLE_PROGRESS_BARS is not None or utils.are_progress_bars_disabled()
    if chosen or (wanted and sys.stderr.isatty()):
        yield
        return
    utils.disable_progress_bars()
    try:
        yield
    finally:
        utils.enable_progress_bars()
