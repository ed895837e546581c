"""Runs clang-tidy on the given sources, skipping each that has passed before with the same inputs.

The inputs are clang-tidy's version and settings, the compiler's flags, and the contents of the source and of
everything it includes. Paths are taken relative to the checkout, so all checkouts share the results.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ["TENDER_CACHE"]) / "clang-tidy"
PROGRAM = Path(os.environ["TENDER_CACHE"]) / "lint/bin/clang-tidy"
# The flags are GCC's, and so are the compiler warnings that count.
OPTIONS = ["--quiet", "--extra-arg=-w"]


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def portable(text: str) -> str:
    return text.replace(str(ROOT), ".")


@functools.cache
def file_digest(path: str) -> str:
    try:
        return hashlib.sha256((ROOT / path).read_bytes()).hexdigest()
    except FileNotFoundError:
        return "missing"


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([PROGRAM, "--version"], text=True).partition("Host CPU")[0]


def settings_digest(source: str) -> str:
    settings = (file_digest(str(folder / ".clang-tidy")) for folder in Path(source).parents)
    return digest(tidy_version(), *OPTIONS, *settings)


def compiler_commands() -> dict[str, list[str]]:
    """Each source's compiler command, without its output file."""
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        commands[os.path.relpath(entry["file"], ROOT)] = words[:output] + words[output + 2 :]
    return commands


def find_includes(command: list[str]) -> list[str]:
    rule = subprocess.check_output([*command, "-M", "-w"], cwd=BUILD, text=True)
    return [portable(path) for path in shlex.split(rule.replace("\\\n", " "))[1:]]


def write_atomically(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)


def pass_marker(key: str, includes: list[str]) -> Path:
    return CACHE / f"{digest(key, *includes, *map(file_digest, includes))}.passed"


def check(source: str, command: list[str]) -> bool:
    key = digest(settings_digest(source), file_digest(source), *map(portable, command))
    # The remembered list holds while none of its files has changed, which saves running the preprocessor.
    remembered = CACHE / f"{key}.includes"
    if remembered.exists() and pass_marker(key, remembered.read_text().splitlines()).exists():
        return True
    try:
        includes = find_includes(command)
    except subprocess.CalledProcessError:
        return False  # The compiler has said why.
    write_atomically(remembered, "\n".join(includes))
    marker = pass_marker(key, includes)
    if marker.exists():
        return True
    result = subprocess.run([PROGRAM, *OPTIONS, "-p", BUILD, ROOT / source], capture_output=True, text=True)
    if result.returncode != 0:
        print(f"clang-tidy: {source} failed\n{result.stdout}{result.stderr}", flush=True)
        return False
    print(f"clang-tidy: {source}", flush=True)
    marker.touch()
    return True


def main(sources: list[str]) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    commands = compiler_commands()
    for source in sources:
        if source not in commands:
            print(f"clang-tidy: SKIPPED {source}, which is not part of the build in {BUILD}")
    built = [source for source in sources if source in commands]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, commands[source]), built))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
