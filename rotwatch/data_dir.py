"""The folder that holds the SQLite database, the secret key and the server's address."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from rotwatch.config import Config, ConfigError

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def data_file(config: Config, name: str) -> Path:
    try:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"The data folder {config.data_dir} cannot be made: {error.strerror}."
            " Choose another with ROTWATCH_DATA_DIR."
        ) from None
    return config.data_dir / name


def secret_key(config: Config) -> str:
    if config.secret_key:
        return config.secret_key
    path = data_file(config, "secret-key")
    try:
        if not path.exists():
            # Linking publishes the whole key at once, and only the first process's.
            with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        return path.read_text().strip()
    except OSError as error:
        raise ConfigError(
            f"The secret key cannot be kept in {path}: {error.strerror}."
            " Set ROTWATCH_DATA_DIR or ROTWATCH_SECRET_KEY."
        ) from None


def remember_address(config: Config, address: str) -> None:
    with suppress(OSError):
        data_file(config, "address").write_text(address)


def public_address(config: Config) -> str:
    """What links in messages start with: the setting, or else where `serve` last listened."""
    with suppress(OSError):
        return config.base_url or (config.data_dir / "address").read_text() or DEFAULT_ADDRESS
    return DEFAULT_ADDRESS
