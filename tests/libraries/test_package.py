"""What `cmake --install` gives, and the presets."""

import re
import subprocess

import pytest
from support.command import ROOT
from support.installed import flags_for, install, output_of, pkg_config


def find_package(folder, prefix, arguments):
    project = f"cmake_minimum_required(VERSION 3.18)\nproject(user NONE)\nfind_package(plumb {arguments})\n"
    (folder / "CMakeLists.txt").write_text(project)
    command = ["cmake", "--fresh", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_device_needs_one_library(tmp_path):
    files = {path.name for path in install(tmp_path / "device", "runtime").rglob("*") if not path.is_dir()}
    assert {re.sub(r"[.\d]+$", "", name) for name in files} == {"libplumb.so", "LICENSE", "NOTICE"}


def test_the_command_and_its_completions_are_installed(prefix):
    (version,) = pkg_config(prefix, "--modversion", "plumb")
    assert output_of(prefix / "bin" / "plumb", "--version") == f"plumb {version}\n"
    for shell, pattern in {
        "bash": "bash-completion/*/plumb",
        "zsh": "zsh/*/_plumb",
        "fish": "fish/*/plumb.fish",
    }.items():
        (script,) = (prefix / "share").glob(pattern)
        assert script.read_text() == output_of(prefix / "bin" / "plumb", "completion", shell)


def test_nothing_leads_back_to_the_checkout(prefix):
    for path in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in path.read_text() and "first_place" not in path.read_text()
    for path in [prefix / "bin" / "plumb", *prefix.rglob("*.so")]:
        assert str(ROOT) not in output_of("objdump", "-p", path).split("Dynamic Section")[1]


def test_find_package_checks_the_version_and_the_components(tmp_path):
    prefix = install(tmp_path / "prefix")
    assert find_package(tmp_path, prefix, "0.1 REQUIRED COMPONENTS runtime compiler").returncode == 0
    assert "requested version" in " ".join(find_package(tmp_path, prefix, "99 REQUIRED").stderr.split())
    # As -DPLUMB_COMPILER=OFF installs it.
    for path in prefix.rglob("*compiler*.cmake"):
        path.unlink()
    assert find_package(tmp_path, prefix, "REQUIRED OPTIONAL_COMPONENTS compiler").returncode == 0
    assert "no component 'compiler'" in find_package(tmp_path, prefix, "REQUIRED COMPONENTS compiler").stderr


def test_two_releases_do_not_mix(prefix, tmp_path):
    # The program's own `version` stands for that of another release's libplumb, linked first.
    (tmp_path / "mixed.cc").write_text("""#include <plumb/c_api.h>
        #include <cstdio>
        #include <string_view>
        namespace plumb { std::string_view version() { return "0.0.1"; } }
        int main() {
          plumb_model* model;
          plumb_error* error;
          plumb_model_load("model.onnx", nullptr, &model, &error);
          std::puts(plumb_error_message(error));
        }""")
    output_of("c++", "-std=c++17", "mixed.cc", *flags_for(prefix, "plumb-compiler"), cwd=tmp_path)
    assert "libplumb is 0.0.1, but" in output_of(tmp_path / "a.out")


def test_the_presets_are_valid():
    assert re.findall(r'"(\w+)"', output_of("cmake", "--list-presets", cwd=ROOT))[:3] == [
        "native",
        "runtime",
        "aarch64",
    ]


@pytest.mark.slow
def test_the_aarch64_preset_can_leave_out_the_compiler(tmp_path):
    output_of("cmake", "--preset", "aarch64", "-B", tmp_path, "-DPLUMB_COMPILER=OFF", cwd=ROOT)
    commands = (tmp_path / "compile_commands.json").read_text()
    assert "aarch64-linux-gnu-g++" in commands and "/importers/" not in commands
