"""Installs one conda-forge package into a directory: install_pixi.py SPEC PREFIX."""

import asyncio
import os
import sys

import rattler


async def install(spec: str, prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2]))
    os._exit(0)  # rattler's worker threads can crash an orderly interpreter shutdown
