"""A temporary PostgreSQL server on loopback."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
from database_cases import Database
from support import wait_until

PASSWORD = "Zq7-secret"


class PostgresDatabase(Database):
    def __init__(self, url):
        super().__init__(url, lambda: psycopg.connect(url, autocommit=True), "%s")

    def stall_update_of_row(self, key):
        self.execute(
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS "
            "'BEGIN PERFORM pg_sleep(600); RETURN new; END';"
            f"CREATE TRIGGER stall AFTER UPDATE ON orders FOR EACH ROW WHEN (new.id = {key}) "
            "EXECUTE FUNCTION stall()"
        )
        query = (
            "SELECT 1 FROM pg_stat_activity "
            "WHERE wait_event = 'PgSleep' AND datname = current_database()"
        )
        return lambda: wait_until(lambda: self.execute(query))


class PostgresServer:
    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp())
        self.prefix = Path(shutil.which("postgres")).resolve().parent.parent
        self.user_options = {"cwd": self.directory}
        (self.directory / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = pwd.getpwnam("nobody")
            self.user_options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self.directory, self.directory / "password"):
                os.chown(path, user.pw_uid, user.pw_gid)
            if any(not path.stat().st_mode & 1 for path in self.prefix.parents):
                self.copy_installation()
        options = "-D data -U owner -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
        subprocess.run(
            [self.prefix / "bin" / "initdb", *options.split()],
            check=True,
            stdout=subprocess.DEVNULL,
            **self.user_options,
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.start()
        return self

    def copy_installation(self):
        """For a checkout that only root can enter."""
        copy = self.directory / "installation"
        copy.mkdir()
        parts = [self.prefix / name for name in ("bin", "lib", "share")]
        subprocess.run(["cp", "-a", *parts, copy], check=True)
        self.prefix = copy

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory)

    def start(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -k {self.directory} -F"
        self.process = subprocess.Popen(
            [self.prefix / "bin" / "postgres", *options.split()],
            stderr=subprocess.DEVNULL,
            **self.user_options,
        )
        probe = ["pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_until(lambda: subprocess.run(probe).returncode == 0)

    def kill(self):
        """Ends every process of the server without a checkpoint, so a restart is crash recovery."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def format_url(self, database):
        return f"postgresql://owner:{PASSWORD}@127.0.0.1:{self.port}/{database}"
