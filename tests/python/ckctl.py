import json
import os
import subprocess

from support import BUILD


def command(daemon, *words):
    return [BUILD / "bin/ckctl", "--socket", daemon.socket, *map(str, words)]


def ckctl(daemon, *words, status=0, **environment):
    """What it printed, or with --json the value."""
    done = subprocess.run(
        command(daemon, *words),
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stdout + done.stderr
