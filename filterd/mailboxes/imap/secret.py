"""An account's password or token. No error here may quote it."""

import getpass
import subprocess
import sys

from filterd.config import Account
from filterd.errors import FilterdError, cause_of

_COMMAND_SECONDS = 60


class SecretError(FilterdError):
    pass


def stored_secret(account: Account) -> str:
    """The first line of its file, or of what its command prints. It is read at each login."""
    if account.password_file:
        try:
            return _first_line(account.password_file.read_bytes(), str(account.password_file))
        except OSError as error:
            raise SecretError(cause_of(error)) from error
    if not account.password_command:
        raise SecretError("it has no password_file or password_command")
    try:
        done = subprocess.run(
            account.password_command,
            shell=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SecretError(f"password_command took over {_COMMAND_SECONDS} seconds") from None
    if done.returncode:
        raise SecretError(f"password_command exited with {done.returncode}")
    return _first_line(done.stdout, "what password_command printed")


def asked_secret(account: Account) -> str:
    if not sys.stdin.isatty():
        return _first_line(sys.stdin.buffer.readline(), "standard input")
    try:
        return getpass.getpass(f"Password for {account.user} at {account.host}: ")
    except EOFError:
        raise SecretError("no password was given") from None


def _first_line(content: bytes, place: str) -> str:
    for line in filter(None, content.decode("utf-8-sig", "replace").splitlines()):
        return line
    raise SecretError(f"there is no password in {place}")
