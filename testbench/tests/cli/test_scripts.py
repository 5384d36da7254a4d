"""`scripts/run` and CMake on a machine that lacks something. Nothing is installed or compiled."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def run_with_only(source_dir, tmp_path):
    """Runs the script where only these tools, or stand-ins given as shell code, are on PATH."""

    def run(system="debian", **stand_ins):
        (tmp_path / "os-release").write_text(f"ID={system}\n")
        tools = tmp_path / "tools"
        tools.mkdir()
        for tool in ("bash", "env", "dirname", "readlink", "nproc", "grep"):
            (tools / tool).symlink_to(shutil.which(tool))
        for tool, code in stand_ins.items():
            path = tools / tool.replace("_", "-")
            path.write_text(f"#!/bin/sh\n{code}\n")
            path.chmod(0o755)
        environment = {
            "PATH": str(tools),
            "NIMSIM_BUILD_DIR": str(tmp_path / "build"),
            "NIMSIM_OS_RELEASE": str(tmp_path / "os-release"),
        }
        result = subprocess.run(
            [source_dir / "scripts/run"], env=environment, capture_output=True, text=True
        )
        assert result.returncode == 1
        assert not (tmp_path / "build").exists()
        return result.stderr

    return run


def test_another_distribution_gets_a_list(run_with_only):
    message = run_with_only(cmake="true", flock="true")
    assert "These tools are missing: c++ ninja pkg-config\n" in message
    assert "libsystemc-dev" in message


@pytest.mark.parametrize("system, apt_get", [("debian", "exit 100"), ("ubuntu", "true")])
def test_what_cannot_be_installed_is_listed(run_with_only, system, apt_get):
    lacks_two = 'case "$3" in libfmt-dev | cmake) exit 1 ;; *) echo installed ;; esac'
    message = run_with_only(system, dpkg_query=lacks_two, apt_get=apt_get)
    assert message.endswith("As root, run:\n  apt-get install cmake libfmt-dev\n")


@pytest.mark.parametrize("verdict", [0, 1])
def test_a_first_run_checks_the_datasheet_before_it_builds_the_rest(source_dir, tmp_path, verdict):
    stand_ins = {
        "cmake": f'echo "cmake $4" >>{tmp_path}/steps',
        "dpkg-query": "echo installed",
        "nimsim-check": f'echo "check $1" >>{tmp_path}/steps; exit {verdict}',
    }
    (tmp_path / "bin").mkdir()
    (tmp_path / "cmake_install.cmake").touch()
    for name, code in stand_ins.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "NIMSIM_BUILD_DIR": str(tmp_path)}
    assert subprocess.run([source_dir / "scripts/run"], env=environment).returncode == verdict
    assert (tmp_path / "steps").read_text().splitlines() == [
        "cmake nimsim-check", f"check {source_dir}/configs/datasheet", "cmake nimsim"
    ]


def test_the_early_check_prints_what_the_program_does(nimsim, source_dir):
    scenario = source_dir / "configs/datasheet/write-latency.toml"
    early = Path(os.environ["NIMSIM"]).with_name("nimsim-check")
    result = subprocess.run([early, scenario], capture_output=True, text=True, check=True)
    assert "1 of 1 scenarios passed" in result.stdout
    assert result.stdout == nimsim("check", scenario).stdout


def test_cmake_names_every_missing_library_at_once(source_dir, tmp_path):
    result = subprocess.run(
        ["cmake", "-S", source_dir, "-B", tmp_path, "-G", "Ninja",
         "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"],
        env={**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path)}, capture_output=True, text=True,
    )
    assert result.returncode != 0
    for package in ("libfmt-dev", "libcli11-dev", "libisal-dev", "libpcap-dev"):
        assert package in result.stderr
    assert "libboost-dev" not in result.stderr
