"""Installs the build, and uses the package as another project does."""

import os
import shlex
import subprocess

from support.command import ROOT


def output_of(*command, **options):
    """What a program prints. It must succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, timeout=600, **options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode()


def install(prefix, *components):
    """All components, if none is named. The files are moved afterwards, since the package must work anywhere."""
    first_place = prefix.with_name("first_place")
    for selection in [["--component", component] for component in components] or [[]]:
        output_of("cmake", "--install", ROOT / "build", "--prefix", first_place, *selection)
    return first_place.rename(prefix)


def pkg_config(prefix, *arguments):
    (folder,) = prefix.glob("**/pkgconfig")
    return shlex.split(output_of("pkg-config", *arguments, env=os.environ | {"PKG_CONFIG_PATH": str(folder)}))


def flags_for(prefix, *modules):
    """To compile and link a program that finds the libraries where they are."""
    (libraries,) = pkg_config(prefix, "--variable=libdir", "plumb")
    return [*pkg_config(prefix, "--cflags", "--libs", *modules), f"-Wl,-rpath,{libraries}"]


def build_snake(folder):
    """The example plugin with a custom operator."""
    source, library = ROOT / "examples" / "custom_operator" / "snake.c", folder / "libsnake.so"
    output_of("cc", "-shared", "-fPIC", "-I", ROOT / "include", source, "-o", library, "-lm")
    return library
