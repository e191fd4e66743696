"""Sign-in, roles, and the server's limits."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, PositiveInt, StringConstraints, field_validator, model_validator

from serfboard.access import Viewer
from serfboard.errors import UsageError
from serfboard.settings.values import Seconds, Section, SettingsPath, checked

SECRET_HEADER = "X-Serfboard-Secret"
Names = tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ...]


def parse_prefix(text: str) -> str:
    """With a slash at each end."""
    parts = [part for part in text.split("/") if part]
    if not all(re.fullmatch(r"[A-Za-z0-9~_-][A-Za-z0-9.~_-]*", part) for part in parts):
        raise UsageError(f'"{text}" is not a prefix; give a path of letters, digits and hyphens, like "/serfboard/"')
    return "/" + "".join(f"{part}/" for part in parts)


def _public_url(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", text):
        raise UsageError('give the address of the Overview, with no token, like "https://hpc.example.org/serfboard/"')
    return f"{text.rstrip('/')}/"


class AuthSettings(Section):
    mode: Literal["none", "token", "proxy"] = "token"
    token_file: SettingsPath | None = None
    user_header: str = "X-Remote-User"
    user_suffix: str = ""
    secret_file: SettingsPath | None = None
    admins: Names = ()
    support: Names = ()
    finance: Names = ()
    leads: dict[str, Names] = Field(default_factory=dict)
    """By project."""

    def viewer(self, name: str) -> Viewer:
        return Viewer(
            name,
            admin=name in self.admins,
            support=name in self.support,
            finance=name in self.finance,
            leads=frozenset(project for project, leads in self.leads.items() if name in leads),
        )

    @field_validator("user_header")
    @classmethod
    def _can_arrive(cls, name: str) -> str:
        # The server drops headers with underscores, which could otherwise pass for the real one.
        if not re.fullmatch(r"[A-Za-z0-9-]+", name) or name.lower() == SECRET_HEADER.lower():
            raise ValueError(f'"{name}" cannot carry the name; use letters, digits and hyphens, like "X-Remote-User"')
        return name

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.mode == "proxy" and not self.secret_file:
            raise ValueError(
                'mode = "proxy" needs a secret_file, or any local user could claim any name; make it with '
                f"`openssl rand -hex 32`, and have the proxy send its content in {SECRET_HEADER}"
            )
        if "mode" not in self.model_fields_set and self.model_fields_set - {"token_file"}:
            raise ValueError('say how people sign in: mode = "proxy", "token" or "none". Roles need "proxy"')
        return self


class ServerSettings(Section):
    prefix: Annotated[str, PlainValidator(checked(parse_prefix))] = "/"
    url: Annotated[str, PlainValidator(checked(_public_url))] | None = None
    query_timeout: Seconds = 120
    max_rows: PositiveInt = 10_000_000
