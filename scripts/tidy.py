"""Runs clang-tidy in parallel on every source of a finished build that has changed since it last passed."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = ROOT / ".cache" / "tidy"
# The compile commands are written for g++.
TIDY = [
    "clang-tidy",
    "--quiet",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-Wno-ignored-optimization-argument",
]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def files_read_by_source(build: Path) -> dict[Path, list[Path]]:
    """Ninja records what each object was compiled from: first its source, then the headers."""
    records = [record.splitlines()[1:] for record in output_of("ninja", "-C", str(build), "-t", "deps").split("\n\n")]
    files = [[Path(os.path.normpath(build / line.strip())) for line in record] for record in records if record]
    return {paths[0]: paths for paths in files}


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def stamp_for(settings: str, files: list[Path]) -> Path:
    """A file whose existence says that exactly this code has passed with these settings."""
    digest = hashlib.sha256(settings.encode())
    for path in files:
        if path.is_relative_to(ROOT):
            digest.update(digest_of(path))
    return PASSED / digest.hexdigest()


def check(build: Path, source: Path, stamp: Path) -> bool:
    result = subprocess.run([*TIDY, "-p", str(build), str(source)], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the CMake build tree")
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="only these files or folders")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    version = output_of("clang-tidy", "--version")
    files_read = files_read_by_source(build)
    stamps = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if not any(source.is_relative_to(path.resolve()) for path in arguments.paths):
            continue
        if source not in files_read:
            parser.error(f"{source} has not been compiled; run `make lint`")
        stamps[source] = stamp_for(version + entry["command"], [ROOT / ".clang-tidy", *files_read[source]])

    PASSED.mkdir(parents=True, exist_ok=True)
    changed = [source for source, stamp in stamps.items() if not stamp.exists()]
    print(f"clang-tidy: checking {len(changed)} of {len(stamps)} files", flush=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(lambda source: check(build, source, stamps[source]), changed)).count(False)
    print(f"clang-tidy: findings in {failures} files" if failures else "clang-tidy: clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
