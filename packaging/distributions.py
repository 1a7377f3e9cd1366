"""Builds the Python distributions: ./dev wheel|sdist [-o DIRECTORY]

scikit-build-core writes the metadata and the archives, as configured in pyproject.toml. The wheel
takes its extension from build/, uses the stable ABI, and bundles every library except glibc and
libgcc_s. auditwheel cannot bundle them: its policies require the system's libstdc++, and reject
the symbol versions of GCC 16.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import scikit_build_core.build
from elftools.elf.elffile import ELFFile

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIRECTORY = ROOT / "build"
STAGING_DIRECTORY = BUILD_DIRECTORY / "wheel"  # pyproject.toml includes its contents.
HEADER_ONLY_PACKAGES = {"cereal", "cli11", "eigen", "indicators", "nlohmann_json", "tsl_robin_map"}
STB_GLOBAL, STB_GNU_UNIQUE = 1, 10  # ELF symbol bindings.
ST_INFO_OFFSET = 4  # In an Elf64_Sym. The high 4 bits of st_info are the binding.


def run_command(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def get_environment_prefix() -> Path:
    """Returns the conda environment that build/ is configured with."""
    cache = (BUILD_DIRECTORY / "CMakeCache.txt").read_text()
    (prefix,) = re.findall(r"^CMAKE_PREFIX_PATH:\w+=(.+)$", cache, re.MULTILINE)
    return Path(prefix).resolve()


def find_dependencies(extension: Path, prefix: Path) -> dict[str, Path]:
    """Returns the libraries that `extension` loads from build/ or `prefix`, by soname."""
    output = run_command("env", f"LD_LIBRARY_PATH={BUILD_DIRECTORY}", "ldd", extension)
    if "not found" in output:
        raise SystemExit(f"{extension} has unresolved dependencies:\n{output}")
    paths = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(", output)}
    paths.pop("libgcc_s.so.1", None)  # A process must have only one unwinder.
    return {
        name: path
        for name, path in paths.items()
        if path.is_relative_to(prefix) or path.is_relative_to(BUILD_DIRECTORY.resolve())
    }


def rebind_unique_symbols(library: Path) -> None:
    """Changes STB_GNU_UNIQUE bindings to STB_GLOBAL.

    The loader shares a unique symbol across the process, so the bundled libstdc++ would otherwise
    clash with the one that NumPy loads.
    """
    content = bytearray(library.read_bytes())
    with library.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".dynsym")
        start, size, entry_size = table["sh_offset"], table["sh_size"], table["sh_entsize"]
    for offset in range(start + ST_INFO_OFFSET, start + size, entry_size):
        if content[offset] >> 4 == STB_GNU_UNIQUE:
            content[offset] = STB_GLOBAL << 4 | content[offset] & 15
    library.write_bytes(content)


def bundle_libraries(
    extension: Path, plugins: list[Path], libraries: dict[str, Path]
) -> list[Path]:
    """Copies `plugins` into the package, and `libraries` under private sonames.

    Returns all patched files.
    """
    directory = extension.parent / "libs"
    directory.mkdir()
    files = [extension, *(Path(shutil.copy(plugin, directory)) for plugin in plugins)]
    replacements = []
    for name, path in libraries.items():
        files.append(Path(shutil.copy(path, directory / f"cellfill-{name}")))
        replacements += ["--replace-needed", name, f"cellfill-{name}"]
    for file in files:
        run_command("strip", "--strip-unneeded", file)
        rebind_unique_symbols(file)
        run_command("patchelf", *replacements, file)
        run_command("patchelf", "--set-soname", file.name, file)
        run_command("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN:$ORIGIN/libs", file)
    return files


def copy_licenses(libraries: dict[str, Path], prefix: Path, directory: Path) -> None:
    """Copies the license texts of `libraries` and of the code compiled into the extension."""
    shutil.copytree(prefix / "share" / "licenses" / "libstdc++", directory / "gcc-runtime")
    nanobind = next(prefix.glob("lib/python*/site-packages/nanobind-*.dist-info"))
    shutil.copytree(nanobind / "licenses", directory / nanobind.stem)
    bundled_files = {os.path.relpath(path, prefix) for path in libraries.values()}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        licenses = Path(package["extracted_package_dir"], "info", "licenses")
        is_used = package["name"] in HEADER_ONLY_PACKAGES or bundled_files & set(package["files"])
        if is_used and licenses.is_dir():
            shutil.copytree(licenses, directory / f"{package['name']}-{package['version']}")


def build_wheel(output_directory: str) -> str:
    shutil.rmtree(STAGING_DIRECTORY, ignore_errors=True)
    run_command(
        "cmake", "--install", BUILD_DIRECTORY, "--component=python", "--prefix", STAGING_DIRECTORY
    )
    (extension,) = STAGING_DIRECTORY.glob("cellfill/_core*.so")
    prefix = get_environment_prefix()
    # pyarrow takes the place of the Parquet plug-in.
    plugins = [
        path for path in BUILD_DIRECTORY.glob("libcellfill_*.so") if "parquet" not in path.name
    ]
    libraries: dict[str, Path] = {}
    for module in (extension, *plugins):
        libraries |= find_dependencies(module, prefix)
    files = bundle_libraries(extension, plugins, libraries)
    copy_licenses(libraries, prefix, STAGING_DIRECTORY / "licenses")
    versions = run_command("readelf", "--version-info", *files)
    glibc_minor = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", versions)))
    settings = {"wheel.tags": f"cp315-abi3-manylinux_2_{glibc_minor}_x86_64"}
    return str(scikit_build_core.build.build_wheel(output_directory, settings))


if __name__ == "__main__":
    builders = {"wheel": build_wheel, "sdist": scikit_build_core.build.build_sdist}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("distribution", choices=builders)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist")
    arguments = parser.parse_args()
    output_directory = arguments.output.resolve()
    os.chdir(ROOT)
    print(output_directory / builders[arguments.distribution](str(output_directory)))
