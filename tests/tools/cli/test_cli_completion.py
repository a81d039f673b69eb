"""Real shells, with the script of `plumb completion`, complete what is typed."""

import os
import pty
import re
import subprocess

import pytest
from support.command import PROGRAM, commands_and_flags

SHELLS = ["bash", "zsh", "fish"]
START = {
    "bash": (["bash", "--norc", "--noprofile", "-i"], "source ./script"),
    "zsh": (["zsh", "-f", "-i"], "autoload -U compinit; compinit -u -D; source ./script"),
    "zsh from fpath": (["zsh", "-f", "-i"], "cp script _plumb; fpath+=$PWD; autoload -U compinit; compinit -u -D"),
}
# What is typed before Tab, and the last word after it.
CASES = {
    "ver": "verify",
    "--ver": "--version",
    "run --no-f": "--no-fallback",
    "run mod": "model one.onnx",
    "run --json mod": "model one.onnx",
    "run m -i inp": "inputs.npz",
    "run m -i x=inp": "x=inputs.npz",
    "run m -b vu": "vulkan",
    "run m --precision fp1": "fp16",
    "run m --precision=fp1": "--precision=fp16",
    "run m --threads inp": "inp",
    "compile --calibration-method ent": "entropy",
    "compile --input-format gr": "gray8",
    "devices --no-f": "--no-f",
    "completion fi": "fish",
}


def fish_offers(folder, lines):
    script = "source ./script; for line in $argv; complete -C $line; echo ---; end"
    command = ["fish", "--no-config", "-c", script, *(f"plumb {line}" for line in lines)]
    result = subprocess.run(command, cwd=folder, env=environment(folder), capture_output=True, text=True, check=True)
    return [[row.split("\t")[0] for row in rows.splitlines()] for rows in result.stdout.split("---\n")[:-1]]


def environment(folder):
    return {"HOME": str(folder), "TERM": "vt100", "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}


def last_words_after_tab(shell, folder, lines):
    if shell == "fish":
        typed = [line.split()[-1] for line in lines]
        return [(offers or [word])[0] for word, offers in zip(typed, fish_offers(folder, lines), strict=True)]
    command, setup = START[shell]
    keys = [setup, 'plumb() { echo "${@: -1}" >>words; }', *(f"plumb {line}\t" for line in lines), "exit\n"]
    ours, theirs = pty.openpty()
    os.write(ours, "\n".join(keys).encode())
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen(
        ["timeout", "--foreground", "-sKILL", "300", *command],
        cwd=folder,
        env=environment(folder),
        start_new_session=True,
        **streams,
    ):
        os.close(theirs)
        with pytest.raises(OSError):  # The terminal closes when the shell ends.
            while os.read(ours, 4096):
                pass
    os.close(ours)
    return (folder / "words").read_text().splitlines()


@pytest.mark.parametrize("shell", [*START, "fish"])
def test_tab_completes(plumb, tmp_path, shell):
    (tmp_path / "script").write_text(plumb("completion", shell.split()[0]).stdout)
    (tmp_path / "model one.onnx").touch()
    (tmp_path / "inputs.npz").touch()
    cases = CASES if shell == "fish" else CASES | {"run m -b vulkan,op": "vulkan,opencl"}
    assert dict(zip(cases, last_words_after_tab(shell, tmp_path, cases), strict=True)) == cases


@pytest.mark.parametrize("shell", SHELLS)
def test_every_flag_and_backend_is_in_the_script(plumb, shell):
    script = plumb("completion", shell).stdout
    if shell == "fish":
        script = script.replace(" -l ", " --").replace(" -s ", " -")
    wanted = {word for command, flags in commands_and_flags().items() for word in (command, *flags)}
    wanted |= {backend["name"] for backend in plumb.json("devices")["backends"]}
    assert wanted - {""} <= set(re.findall(r"[\w-]+", script))


def test_each_command_offers_exactly_its_flags(plumb, tmp_path):
    (tmp_path / "script").write_text(plumb("completion", "fish").stdout)
    flags = commands_and_flags()
    assert dict(zip(flags, map(set, fish_offers(tmp_path, [f"{name} -" for name in flags])), strict=True)) == flags


def test_an_unknown_shell_is_refused(plumb):
    assert "bash, zsh or fish" in plumb.error("completion", "csh")
