"""One chat completion from an OpenAI-compatible endpoint."""

import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request

from turngate.config.settings import GuardianSettings
from turngate.gate.guardian.prompt import ANSWER_SCHEMA, ReviewFault, UnreadableAnswer
from turngate.gate.time_limit import TimeLimit
from turngate.policy.hosts import LOOPBACK

MAX_RESPONSE_BYTES = 1 << 20
_FORMAT = {"type": "json_schema", "json_schema": {"name": "review", "strict": True, "schema": ANSWER_SCHEMA}}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to a host that nobody configured."""

    def redirect_request(self, *_args: object, **_kwargs: object) -> None:
        return None


def complete(settings: GuardianSettings, messages: list[dict[str, str]], limit: TimeLimit) -> str:
    def post(body: dict[str, object]) -> tuple[int, bytes]:
        # The socket outlasts the limit, so that a timeout is always reported as one.
        return limit.on_thread(lambda: _post(settings, body, max(limit.seconds_left(), 0) + 1))

    body: dict[str, object] = {"messages": messages, **({"model": settings.model} if settings.model else {})}
    status, data = post({**body, "response_format": _FORMAT})
    if status in (400, 422):  # not every server can hold a model to a schema
        status, data = post(body)
    if status != 200:
        # The body is left out: a server may quote the key in it, and the rationale reaches the model and the log.
        raise ReviewFault(f"the endpoint answered HTTP {status} {http.client.responses.get(status, '')}".strip())
    try:
        content = json.loads(data)["choices"][0]["message"]["content"]
    except ValueError, LookupError, TypeError, RecursionError:
        content = None
    if not isinstance(content, str):
        raise UnreadableAnswer("the endpoint's response is not a chat completion")
    return content


def _post(settings: GuardianSettings, body: dict[str, object], timeout: float) -> tuple[int, bytes]:
    url = urllib.parse.urlsplit(str(settings.base_url))
    path = f"{url.path.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
    request = urllib.request.Request(url._replace(path=path).geturl(), json.dumps(body).encode(), _headers(settings))
    proxies = urllib.request.ProxyHandler({} if url.hostname in LOOPBACK else None)
    try:
        with urllib.request.build_opener(proxies, _NoRedirects).open(request, timeout=timeout) as response:
            data = response.read(MAX_RESPONSE_BYTES + 1)
    except urllib.error.HTTPError as error:
        error.close()
        return error.code, b""
    except (OSError, http.client.HTTPException) as error:
        raise ReviewFault(f"no answer from {url.netloc}: {getattr(error, 'reason', error)}") from None
    if len(data) > MAX_RESPONSE_BYTES:
        raise ReviewFault(f"the endpoint's response is larger than {MAX_RESPONSE_BYTES >> 20} MiB")
    return 200, data


def _headers(settings: GuardianSettings) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "User-Agent": "turngate"}
    if not settings.api_key_env:
        return headers
    key = os.environ.get(settings.api_key_env, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ReviewFault(f"the variable {settings.api_key_env} holds no API key")
    return {**headers, "Authorization": f"Bearer {key}"}
