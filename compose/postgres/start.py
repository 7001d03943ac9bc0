"""Starts PostgreSQL with pgvector on `data`, making the cluster first unless a snapshot has brought one."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

UNPRIVILEGED = 65532
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "dynamic_shared_memory_type": "mmap",
    "fsync": "off",  # a snapshot is taken only after a clean stop
    "min_wal_size": "2MB",
    "max_wal_size": "32MB",
}
# The templates would be two thirds of every snapshot.
FIRST_START = """CREATE EXTENSION vector
UPDATE pg_database SET datistemplate = false
DROP DATABASE template0
DROP DATABASE template1
"""


def give_up_root(installed: Path) -> Path:
    """PostgreSQL refuses root. Return where the new user finds the programs: root's cache may be closed."""
    import pwd

    state = Path.cwd()
    known = {user.pw_uid for user in pwd.getpwall()}  # initdb refuses a user that has no name
    user = UNPRIVILEGED if UNPRIVILEGED in known else pwd.getpwnam("nobody").pw_uid
    for path in [state, *state.rglob("*")]:
        os.chown(path, user, user)
    if not all(folder.stat().st_mode & stat.S_IXOTH for folder in installed.parents):
        installed = _relocated(installed, state / "pg")
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    return installed


def _relocated(installed: Path, copy: Path) -> Path:
    """The programs hold their folder's path. As conda does when it installs them, this writes the new one."""
    old = os.fsencode(installed)
    new = os.fsencode(copy).ljust(len(old), b"/")
    if len(new) > len(old):
        sys.exit("PostgreSQL cannot run as root. Set MEMREPRO_CACHE to a folder that other users can read.")
    shutil.copytree(installed, copy, symlinks=True, copy_function=_link_or_copy)
    for name in ("initdb", "postgres"):
        program = copy / "bin" / name
        content = program.read_bytes().replace(old, new)
        program.unlink()  # it may be a link to the installed file
        program.write_bytes(content)
        program.chmod(0o755)
    return copy


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def main(installed: str, port: str) -> None:
    programs = (give_up_root(Path(installed)) if os.geteuid() == 0 else Path(installed)) / "bin"
    data, statements = Path("data"), f"ALTER ROLE postgres PASSWORD '{os.environ['PASSWORD']}'\n"
    if not data.exists():
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        options = ["--username=postgres", "--no-sync", "--wal-segsize=1", "--no-instructions"]
        subprocess.run([programs / "initdb", *locale, *options, data], check=True)
        (data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        statements += FIRST_START
    data.chmod(0o700)
    options = ["-D", str(data), *(f"--{name}={value}" for name, value in SETTINGS.items())]
    alone = [str(programs / "postgres"), "--single", *options, "--exit_on_error=on", "postgres"]
    subprocess.run(alone, input=statements.encode(), check=True)
    os.execv(programs / "postgres", [str(programs / "postgres"), *options, "-p", port])


if __name__ == "__main__":
    main(*sys.argv[1:])
