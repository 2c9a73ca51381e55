"""Reaches object stores through fsspec. Their many kinds of failure all become OSError."""

import contextlib
import errno
import re
from collections.abc import Iterator
from typing import Any

from mtsanalyze.support.errors import ArchivedObjectError, MtsError, missing_extra

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
_ARCHIVED_CODES = ("InvalidObjectState", "BlobArchived")  # S3's and Azure's


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def file_system(url: str) -> Any:
    """Its methods take the whole URL. Credentials come from the store's usual chain."""
    return _open_root(url)[0]


def url_of(name: str, listed_url: str) -> str:
    """Returns the URL of a name in a listing. Listings leave out the host: HDFS's name node, or Azure's account."""
    if is_url(name):
        return name
    scheme, host = _split(listed_url)
    root = _open_root(listed_url)[1].strip("/")
    path = name.lstrip("/")
    if not root:
        return f"{scheme}://{host}/{path}"
    if path.partition("/")[0] == root:  # a bucket or a container
        return f"{scheme}://{host}{path.removeprefix(root)}"
    return f"{scheme}://{name}"  # the pattern had a wildcard in the bucket's name


def _split(url: str) -> tuple[str, str]:
    scheme, _, rest = url.partition("://")
    return scheme, rest.partition("/")[0]


def _open_root(url: str) -> tuple[Any, str]:
    """Returns the file system of the URL's host, and its own name for the top folder."""
    scheme, host = _split(url)
    if scheme.lower() == "mysql":
        raise MtsError("a server cannot hold a saved analysis. Give a folder that `analyze --out` has written.")
    if ":" in host.rpartition("@")[0] and scheme not in ("http", "https"):
        raise MtsError(f"a password in a {scheme}:// URL would show in the output. Put it in fsspec's configuration.")
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
    except ImportError:
        if scheme in ("s3", "s3a"):
            raise missing_extra(url, "s3") from None
        raise MtsError(f"{url} needs fsspec and its package for {scheme}://. Install them with pip.") from None
    except ValueError:
        raise MtsError(f"{scheme}:// is not a known kind of storage. Give a path, s3:// or mysql://.") from None
    with as_os_errors():
        return fsspec.url_to_fs(f"{scheme}://{host}/", use_listings_cache=False)


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such object or bucket") from None
    except MtsError:
        raise
    except Exception as problem:
        if _error_code(problem.__cause__ or problem) in _ARCHIVED_CODES:
            raise ArchivedObjectError(errno.EACCES, "it is in an archive tier, such as Glacier") from None
        if isinstance(problem, OSError):
            raise
        # By name, since each store's SDK is optional and has classes of its own.
        kind = PermissionError if "Credential" in type(problem).__name__ else ConnectionError
        raise kind(str(problem) or type(problem).__name__) from None


def _error_code(problem: BaseException) -> str | None:
    response = getattr(problem, "response", None)
    if isinstance(response, dict):  # botocore
        return response.get("Error", {}).get("Code")
    return getattr(problem, "error_code", None)  # Azure's SDK
