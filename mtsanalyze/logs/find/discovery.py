"""From what the user typed to the logs that it names."""

import contextlib
import itertools
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mtsanalyze.logs.find import index_file
from mtsanalyze.logs.find.known import KnownLogs
from mtsanalyze.logs.live import source as live
from mtsanalyze.logs.live.account import Account, account_of, is_server
from mtsanalyze.logs.live.dump import Dump
from mtsanalyze.logs.live.recent import Fetched
from mtsanalyze.logs.live.source import Wanted
from mtsanalyze.logs.read import archive, compression, log_file, storage
from mtsanalyze.logs.read.compression import BrokenCompression
from mtsanalyze.logs.read.encryption import NoKeyring
from mtsanalyze.logs.read.host import Throttle
from mtsanalyze.logs.read.log_file import LogFile, split_name
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.pipes import ByteStream
from mtsanalyze.logs.read.series import OnRead
from mtsanalyze.logs.read.spool import Spool
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.logs.read.unwrap import HEAD, Contents, unwrap
from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.support.errors import ArchivedObjectError, DamagedLogError, MtsError, reason

STDIN = "stdin"


class Discovery:
    """Pipes stay open, and spooled columns stay on disk, for as long as `resources` does."""

    def __init__(
        self,
        reading: Reading,
        resources: contextlib.ExitStack,
        spool_pipes: bool,
        on_read: OnRead | None,
        known: KnownLogs,
    ) -> None:
        self._reading = reading
        self._resources = resources
        self._spool_pipes = spool_pipes
        self._known = known
        self._on_read = Throttle(reading.max_read_rate, on_read)
        self._spool = Spool()
        resources.callback(self._spool.remove)
        self._seen: set[str] = set()
        self._texts_in_folders: list[LogFile] = []
        self.logs: list[LogFile] = []
        self.locked: list[Entry] = []
        self.warnings: list[str] = []
        self.problems: list[tuple[str, MtsError]] = []
        self.schemas: dict[str, tuple[Change, ...]] = {}

    def find(self, paths: Sequence[str], wanted: Wanted, with_schema: bool) -> None:
        if isinstance(fetched := paths[0], Fetched):
            self.logs = list(fetched.logs)
            self.schemas = {fetched.logs[0].folder: fetched.schema} if fetched.schema else {}
            return
        # Every path is checked before any is read.
        accounts = [account_of(path, self._reading.login) for path in paths if is_server(path)]
        entries = [found for path in paths if not is_server(path) for found in _resolve(path)]
        for entry, named in entries:
            if entry.is_folder:
                self._search(entry)
            else:
                self._examine(entry, named)
        for account in {account.label: account for account in accounts}.values():
            self._fetch(account, wanted, with_schema)
        self.warnings += self._spool.schema_warnings
        self._spool.end_chain()
        self._add_texts_in_folders()
        if not (self.logs or self.locked):
            passed_over = f" ({self.warnings[0].rstrip('.')})" if self.warnings else ""
            raise MtsError(
                f"no binary logs found in {', '.join(paths)}{passed_over}. "
                "`SELECT @@log_bin_basename` shows where a server keeps them."
            )

    def _add_texts_in_folders(self) -> None:
        with_binary_logs = {log.folder for log in self.logs if not log.text}
        for text in self._texts_in_folders:
            if text.folder in with_binary_logs:
                self.warnings.append(
                    f"{text.entry.path} is text beside binary logs, and is left out. Name it to read it."
                )
            else:
                self.logs.append(text)

    def _search(self, folder: Entry) -> None:
        try:
            entries = list(storage.walk(folder.path, self._on_unreadable))
        except OSError as problem:
            raise storage.unreadable(folder.path, problem) from None
        unchanged = [entry for entry in entries if self._known.has(entry)]
        others = [entry for entry in entries if not self._known.has(entry)]
        for entry in itertools.chain(unchanged, storage.with_heads(others)):
            self._examine(entry, named=False)

    def _fetch(self, account: Account, wanted: Wanted, with_schema: bool) -> None:
        facts = live.facts_of(account, with_schema and self._reading.schema is None)
        reading = self._reading.with_schema(facts.schema)
        if facts.schema:
            self.schemas[account.label] = facts.schema
        dump = Dump(account, live.first_file(account, facts, wanted))
        with contextlib.closing(dump.files()) as names:
            for at, name in enumerate(names):
                url = f"{account.label}/{name}"
                contents = Contents(ByteStream(dump, self._on_read))
                log = replace(log_file.describe(Entry(url, url), contents), tracking=facts.tracking)
                if at == 0:
                    self.warnings += live.missed_start(account, facts, wanted, log)
                if self.logs and wanted.stop_time is not None and log.created > wanted.stop_time + 1:
                    break
                self.logs.append(self._spool.add(log, contents, reading))
                if name in (wanted.last_file, *facts.logs[-1:]):  # or a busy server could keep us reading
                    break

    def _on_unreadable(self, path: str, problem: OSError) -> None:
        missing = isinstance(problem, FileNotFoundError)
        if _named_like_log(path) and not missing:
            raise storage.unreadable(path, problem) from None
        if _named_like_log(path) or not missing:
            self.warnings.append(f"{path} cannot be read ({reason(problem)}), and is left out.")

    def _examine(self, entry: Entry, named: bool) -> None:
        if entry.location in self._seen:
            return
        self._seen.add(entry.location)
        if self._known.has(entry):
            self.logs.append(self._known.recall(entry))
            return
        try:
            if entry.is_pipe:
                self._open(entry, ByteStream(self._opened_pipe(entry), self._on_read), named, in_archive=False)
            else:
                with storage.open_file(entry, self._reading.page_cache) as file:
                    self._open(entry, ByteStream(file, self._on_read), named, in_archive=False)
        except OSError as problem:
            if isinstance(problem, ArchivedObjectError) and self._reading.skip_damaged:
                self.warnings.append(storage.archived_warning(entry.path))
                return
            if named:
                raise storage.unreadable(entry.path, problem) from None
            self._on_unreadable(entry.path, problem)

    def _opened_pipe(self, entry: Entry) -> Any:
        if entry.path == STDIN:
            return sys.stdin.buffer
        return self._resources.enter_context(storage.open_file(entry, self._reading.page_cache))

    def _open(self, entry: Entry, source: ByteStream, named: bool, in_archive: bool) -> None:
        contents = None
        try:
            unwrapping: contextlib.AbstractContextManager[Contents] = unwrap(source, entry.path, self._reading.keys)
            if entry.is_pipe and not in_archive:  # it is read later
                unwrapping = contextlib.nullcontext(self._resources.enter_context(unwrapping))
            with unwrapping as contents:
                if contents.is_binlog or contents.text:
                    self._add(log_file.describe(entry, contents), contents, named, in_archive)
                elif contents.is_tar and not in_archive:
                    for member, stream in archive.members(entry, contents.source, self._reading, self.warnings):
                        self._open(member, stream, False, in_archive=True)
                elif not (named and self._follow_index(entry, contents)):
                    self._pass_over(entry, contents, named)
        except BrokenCompression as problem:
            if in_archive and not _named_like_log(entry.path):
                raise
            if contents or named or _named_like_log(entry.path):
                self._damaged(DamagedLogError(entry.path, 0, str(problem)))
            else:
                self.warnings.append(f"{entry.path} cannot be unpacked ({problem}), and is left out.")
        except NoKeyring as problem:
            if not self._reading.lists_locked:
                raise
            self.locked.append(entry)
            if len(self.locked) == 1:
                self._warn_of(problem, str(problem))
        except DamagedLogError as problem:
            self._damaged(problem)

    def _damaged(self, problem: DamagedLogError) -> None:
        if not self._reading.skip_damaged:
            raise problem from None
        warning = f"{problem.file} is damaged at offset {problem.offset}: {problem.problem}. It is left out."
        self._warn_of(problem, warning)

    def _warn_of(self, problem: MtsError, warning: str) -> None:
        self.warnings.append(warning)
        self.problems.append((warning, problem))

    def _add(self, log: LogFile, contents: Contents, named: bool, in_archive: bool) -> None:
        if in_archive or (log.entry.is_pipe and self._spool_pipes):
            log = self._spool.add(log, contents, self._reading)
        elif log.entry.is_pipe:
            log = replace(log, pipe=contents)
        elif log.number is None and not log.compression and not log.encrypted:
            tail = storage.read_range(log.entry, max(0, log.size - log_file.TAIL), log.size)
            log = log_file.named_by_rotation(log, tail)
        if log.text and not named:
            self._texts_in_folders.append(log)
        else:
            self.logs.append(log)
            self._known.remember(log)

    def _follow_index(self, entry: Entry, contents: Contents) -> bool:
        listed = index_file.listed_paths(contents.source.peek(min(index_file.MAX_SIZE, 64 * entry.size + HEAD)))
        for path in listed:
            if found := index_file.locate(entry.path, path):
                self._examine(found, named=False)
            else:
                self.warnings.append(f"{entry.path} lists {path}, which is missing.")
        return bool(listed)

    def _pass_over(self, entry: Entry, contents: Contents, named: bool) -> None:
        head = contents.source.peek(HEAD)
        kind = "nested tar" if contents.is_tar else compression.unsupported_format(head)
        if kind:
            problem = (
                f"{entry.path} is a {kind} archive, which cannot be read. Unpack it, or use tar, gzip, zstd or xz."
            )
        elif entry.path.endswith(".ibb"):
            problem = (
                f"{entry.path} is in MariaDB's InnoDB binlog format. Give all the .ibb files to one mariadb-binlog, "
                "since events span them, and pipe its text in."
            )
        elif not named and not _named_like_log(entry.path):
            return
        elif not head:
            problem = f"{entry.path} is empty. Check how it was copied or produced."
        else:
            problem = (
                f"{entry.path} is not a binary log: it begins with neither the magic number nor mysqlbinlog's text. "
                "Check the path, or copy the file again in binary mode."
            )
        if named:
            raise MtsError(problem)
        self.warnings.append(problem)


def _named_like_log(path: str) -> bool:
    name = compression.without_suffix(path)
    return split_name(name)[1] is not None and name[-1].isdigit()


def _resolve(path: str) -> list[tuple[Entry, bool]]:
    """Each entry, and whether it was named outright."""
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise MtsError("`-` reads standard input, but nothing is piped into it. Pipe a log in, or give a path.")
        return [(Entry(STDIN, STDIN, is_pipe=True), True)]
    try:
        return [(storage.look_up(path), True)]
    except OSError as problem:
        matched = []
        with contextlib.suppress(OSError):
            matched = storage.matches(path) if isinstance(problem, FileNotFoundError) else []
        if not matched:
            raise storage.unreadable(path, problem) from None
    entries = []
    for match in matched:
        with contextlib.suppress(FileNotFoundError):
            entries.append((storage.look_up(match), path.endswith(".index")))
    return entries
