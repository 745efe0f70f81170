import os
import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def tool(pytestconfig):
    """Runs an outside program at the repository's root. `.ci/run` installs them."""

    def run(name, *arguments, check=True, **options):
        if not shutil.which(name):
            assert not os.environ.get("CI"), f"CI needs {name}"
            pytest.skip(f"{name} is not on PATH")
        done = subprocess.run(
            [name, *map(str, arguments)],
            cwd=pytestconfig.rootpath,
            capture_output=True,
            text=True,
            **options,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run
