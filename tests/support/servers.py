"""Real servers on loopback, which a test session starts and stops. Their tests skip where they are absent."""

import importlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

LOOPBACK = "127.0.0.1"
PASSWORD = "hunter2-s3cret"


def find_program(name, *extra_directories):
    """CI sets FIM_SQL_SERVERS, so that a server which it failed to install is a failure there."""
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, extra_directories)]))
    if not found:
        (pytest.fail if os.environ.get("FIM_SQL_SERVERS") else pytest.skip)(f"{name} is not installed")
    return found


def import_library(name):
    return importlib.import_module(name) if os.environ.get("FIM_SQL_SERVERS") else pytest.importorskip(name)


def find_free_ports(count):
    sockets = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


@contextmanager
def _run_server(command, is_ready, log, stop, **keywords):
    with log.open("wb") as output:
        server = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **keywords)
    try:
        deadline = time.monotonic() + 120
        while not is_ready():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield
    finally:
        server.send_signal(stop)
        server.wait()


@contextmanager
def run_postgres():
    """Yields the URL of an empty database, with a password in it."""
    import_library("adbc_driver_postgresql")
    initdb = Path(find_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve()
    [port] = find_free_ports(1)
    with tempfile.TemporaryDirectory() as name:
        directory, user = Path(name), {}
        (directory / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL will not run as root.
            user = {"user": "nobody", "cwd": directory}
            shutil.chown(directory, "nobody")
        create = [
            initdb,
            "-D",
            directory / "data",
            "-U",
            "shop",
            "-A",
            "password",
            "--pwfile",
            directory / "password",
        ]
        subprocess.run(
            [*create, "-E", "UTF8", "--no-locale", "--no-sync"], check=True, capture_output=True, **user
        )
        serve = [
            initdb.with_name("postgres"),
            "-D",
            directory / "data",
            "-F",
            "-h",
            LOOPBACK,
            "-p",
            port,
            "-k",
            "",
        ]
        readiness_check = [initdb.with_name("pg_isready"), "-q", "-h", LOOPBACK, "-p", str(port)]
        with _run_server(
            serve, lambda: not subprocess.call(readiness_check), directory / "log", signal.SIGINT, **user
        ):
            yield f"postgresql://shop:{PASSWORD}@{LOOPBACK}:{port}/postgres"


def build_s3_environment(port):
    """Every client is told where to go and who it is, so that none looks further."""
    return {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": "shop",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
    }


@contextmanager
def run_s3():
    """Yields the port of a moto server, which speaks S3."""
    import_library("s3fs")
    moto, [port] = find_program("moto_server"), find_free_ports(1)
    with tempfile.TemporaryDirectory() as name:
        environment = {**os.environ, **build_s3_environment(port)}
        serve = [moto, "--host", LOOPBACK, "--port", port]
        with _run_server(
            serve, lambda: _is_listening(port), Path(name, "log"), signal.SIGKILL, env=environment
        ):
            yield port


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
