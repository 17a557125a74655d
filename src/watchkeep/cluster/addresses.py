"""Where the cluster is, and where its nodes find the supervisor."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from watchkeep.model.errors import Code, WatchkeepError


@dataclass(frozen=True, slots=True)
class Addresses:
    head: str  # HOST:PORT
    url: str | None = None

    def __post_init__(self) -> None:
        head = _split(f"//{self.head}")
        if not head or not head.port or head.netloc != self.head:
            raise WatchkeepError(
                Code.INVALID_INPUT,
                f"--ray: {self.head!r} is not HOST:PORT.",
                "Give the address that `ray start --head` printed, such as 10.0.0.1:6379.",
            )
        if self.url is not None:
            url = _split(self.url)
            if not url or url.scheme not in ("http", "https") or url.path.strip("/") or url.query or url.fragment:
                raise WatchkeepError(
                    Code.INVALID_INPUT, f"--url: {self.url!r} is not a server's URL.", "Try --url http://HOST:PORT."
                )

    def url_for_nodes(self, listening_at: str) -> str:
        url = (self.url or listening_at).rstrip("/")
        if _is_this_machine(host_of(url)) and not _is_this_machine(host_of(f"//{self.head}")):
            raise WatchkeepError(
                Code.INVALID_INPUT,
                f"Agents on other machines could not reach the supervisor at {url}.",
                "Give --host an address that the nodes can reach, or give --url the URL at which they reach it.",
            )
        return url


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def _split(url: str) -> SplitResult | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and parts.username is None and url.isprintable() and " " not in url:
            return parts
    return None


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host == "localhost" or host.endswith(".localhost")
