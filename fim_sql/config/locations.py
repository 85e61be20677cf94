"""Where data is read from and written to: a local path, or a URL."""

import re
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from fim_sql.config.parsers import is_url as is_url
from fim_sql.config.parsers import parse_path
from fim_sql.errors import REDACTED, UsageError, redact_secrets

_URL_PREFIX = re.compile(r"([A-Za-z][\w+.:-]+?):/+")
_POSTGRES_SCHEME = re.compile(r"(?i)postgres(ql)?(\+\w+)?")  # SQLAlchemy appends a driver's name.
_HOST = r"(?:\[[^\]]*\]|[^/:,\[]*)(?::\d*)?"
_TARGET = re.compile(rf"(?s)(?:[^/:]*@)?{_HOST}(?:,{_HOST})*(?:/.*)?")
_MISPLACED_SECRET = re.compile(r"(?is)(password|pwd)\s*(=|%3d)|://[^/]*:.*@")

_SECRET_KEYS = "password|sslpassword|oauth_client_secret|scram_client_key|scram_server_key"
_PUBLIC_KEYS = (
    r"host|hostaddr|port|dbname|user|passfile|service|options|connect_timeout|client_encoding|require_auth"
    r"|(?:fallback_)?application_name|channel_binding|target_session_attrs|load_balance_hosts|gssencmode"
    r"|krbsrvname|keepalives\w*|tcp_user_timeout|ssl(?:mode|cert|key|rootcert|crl|sni|negotiation)"
)
_KNOWN_KEY = rf"(?:{_SECRET_KEYS}|{_PUBLIC_KEYS})="
# A password is often pasted unescaped, so it extends to the next parameter that libpq knows.
_PARAMETER = re.compile(rf"(?s)((?i:{_SECRET_KEYS}))=(.*?)(?=&{_KNOWN_KEY}|\Z)|([^&=]+)=?([^&]*)")


class _UrlParts(NamedTuple):
    user: str
    password: str | None
    target: str  # The host and the path.
    query: str


class Url:
    """A URL whose `str` and `repr` are built from its public parts only. `reveal` gives it to a driver."""

    __slots__ = ("_parts", "_prefix", "_text")

    def __init__(self, text: str) -> None:
        prefix = re.match(r"(?s).*?://?", text)
        self._text, self._prefix = text, prefix[0] if prefix else ""
        self._parts = _split_url(text.removeprefix(self._prefix), self.is_web)

    def __str__(self) -> str:
        if self._parts is None:
            return self._prefix + REDACTED
        user, password, target, query = self._parts
        if self.is_web and "@" in target.partition("/")[0]:  # A user name with no password is a token.
            target = f"{REDACTED}@{target.partition('@')[2]}"
        is_query_public = (
            self.is_postgres
            and not _MISPLACED_SECRET.search(query)
            and all(re.match(rf"({_PUBLIC_KEYS})=", parameter) for parameter in query.split("&"))
        )
        credentials = "" if password is None else f"{user}:{REDACTED}@"
        return f"{self._prefix}{credentials}{target}" + f"?{query if is_query_public else REDACTED}" * bool(
            query
        )

    __repr__ = __str__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @property
    def scheme(self) -> str:
        return self._prefix.rstrip(":/").lower()

    @property
    def suffix(self) -> str:
        return PurePosixPath(self._parts.target).suffix if self._parts else ""

    @property
    def is_postgres(self) -> bool:
        return bool(_POSTGRES_SCHEME.fullmatch(self.scheme))

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def has_secret(self) -> bool:
        return str(self) != self._text

    def reveal(self) -> str:
        """Return the whole URL, with its password percent-encoded. Pass it only to a driver."""
        if self.is_postgres:
            return self._build_libpq_uri()
        if self._parts is None or self._parts.password is None:
            return self._text
        user, _, target, query = self._parts
        password = _percent_encode(self._parts.password)
        return f"{self._prefix}{user}:{password}@{target}" + f"?{query}" * bool(query)

    def describe_error(self, error: BaseException) -> str:
        """Describe a library's error. Its message may quote the URL, so it is unused if that has a secret."""
        if not self.has_secret and (message := " ".join(str(error).split()).rstrip(".")):
            return message
        detail = getattr(error, "status", None) or getattr(error, "errno", None)
        return type(error).__name__ + f" ({detail})" * isinstance(detail, int)

    def _build_libpq_uri(self) -> str:
        """libpq quotes any token that it cannot parse, so it gets only a URI that is known to be valid."""
        if self._parts and not re.search(r"%00|\x00", self._text):
            user, password, target, query = self._parts
            matches = list(_PARAMETER.finditer(query))
            if all(m[1] or (re.match(r"\w+=", m[0]) and not _MISPLACED_SECRET.search(m[4])) for m in matches):
                if password is None and "@" in target.partition("/")[0]:
                    user, _, target = target.rpartition("@")
                hosts, _, database = target.partition("/")
                parameters: dict[str, str | None] = {"user": user, "password": password, "dbname": database}
                parameters |= {(m[1] or m[3]).lower(): m[2] if m[1] else m[4] for m in matches}
                encoded = (f"{key}={_percent_encode(text)}" for key, text in parameters.items() if text)
                return f"postgresql://{hosts}/?{'&'.join(encoded)}"
        raise UsageError(
            f"Invalid PostgreSQL URL {self}: expected postgresql://user@host:port/database?key=value. "
            "Percent-encode the password, or put it in PGPASSWORD."
        )


Location = Path | Url
type PathOrUrl = str | PathLike[str]


def parse_location(value: Any) -> Location:
    if isinstance(value, Url):
        return value
    if not is_url(value):
        return parse_path(value)
    if value.startswith("sqlite:///"):  # SQLAlchemy's form.
        return Path(value.removeprefix("sqlite:///"))
    return Path(unquote(value.removeprefix("file://"))) if value.startswith("file://") else Url(value)


def parse_database_path(value: Any) -> Path:
    """Reject names such as `md:shop`, which are special to DuckDB but here would create a local file."""
    is_special = isinstance(value, Url) or (
        isinstance(value, str) and (is_url(value) or re.match(r"(?i):memory:|[a-z_]{2,}:|\w+=.* \w+=", value))
    )
    if is_special and not Path(str(value)).is_file():
        raise ValueError(
            "expected a local DuckDB file. Give PostgreSQL or SQLite as the source. "
            "For any other DuckDB database, connect to it in Python and pass that as `connection`."
        )
    return parse_path(value)


def redact_location(value: object) -> str:
    """Format a path, a URL or a connection string for a message or a stored table.

    `Path` collapses the slashes of a URL, so one slash after the scheme is enough.
    """
    text = str(value)
    if _URL_PREFIX.match(text):
        return str(Url(text))
    return redact_secrets(re.sub(r"(?is)((?:password|pwd)\s*=).*", rf"\1{REDACTED}", text))


def redact_value(value: Any) -> Any:
    """Return a parameter's value without secrets, whichever parameter it was given for."""
    if isinstance(value, list | tuple):
        return type(value)(map(redact_value, value))
    return redact_location(value) if isinstance(value, str | PathLike | Url) else value


def _split_url(text: str, is_web: bool) -> _UrlParts | None:
    """Split what follows the scheme. Return None if it is unclear where a password starts and ends."""
    for end in [*(match.start() for match in re.finditer(r"\?(?=[\w.-]+=)", text)), len(text)]:
        head, query = text[:end], text[end + 1 :]
        # An unescaped password may contain any character, so it extends to the last @.
        credentials = re.fullmatch(r"(?s)([^/:]*):(.*)@(.*)", head)
        if credentials and not (is_web and re.match(r"[^/:]*:\d+/", head)):
            parts = _UrlParts(credentials[1], credentials[2], credentials[3], query)
        else:
            parts = _UrlParts("", None, head, query)
        if _TARGET.fullmatch(parts.target):
            is_ambiguous = ":" in head and "@" in query and not re.match(f"(?i){_KNOWN_KEY}", query)
            return None if is_ambiguous or _MISPLACED_SECRET.search(parts.user + parts.target) else parts
    return None


def _percent_encode(text: str) -> str:
    """Keep valid escapes, and encode everything else."""
    return quote(unquote_to_bytes(text.encode(errors="surrogateescape")), safe="")
