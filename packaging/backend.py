"""The PEP 517 backend. It delegates to ./dev, which installs the compiler and the libraries."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import move


def run_task(task: str, output_directory: str) -> str:
    """Runs `./dev task`, and returns the name of the file that it adds to `output_directory`."""
    # pip's build isolation sets these variables, which hide the pip that ./dev needs.
    excluded = ("PYTHONPATH", "PYTHONNOUSERSITE")
    environment = {name: value for name, value in os.environ.items() if name not in excluded}
    environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["bash", "dev", task, "-o", directory], check=True, env=environment)
        (artifact,) = Path(directory).iterdir()
        move(artifact, Path(output_directory, artifact.name))
    return artifact.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    return run_task("wheel", wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    return run_task("sdist", sdist_directory)
