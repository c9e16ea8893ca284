"""The client and the daemon as their users get them, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from support import BUILD, ROOT, Daemon

EXAMPLE = ROOT / "docs/examples/gemm.c"
PRODUCT = "4 5\n10 11\n"

USE = """
import sys
import numpy as np
import ckclient
assert "ml_dtypes" not in sys.modules
sys.modules["ml_dtypes"] = None
ck = ckclient.connect()
print(ckclient.__file__)
print(ck.gemm([[1, 2]], ck.constant(np.eye(2))))
try:
    ck.zeros(1, "bfloat16")
except ckclient.Error as error:
    print(error)
"""

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
{finding}
add_executable(gemm {example})
target_link_libraries(gemm PRIVATE ckd::client)
"""


def run(*command, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.check_output(command, env=environment, text=True, cwd="/")


def build_project(folder, finding, *options):
    (folder / "CMakeLists.txt").write_text(PROJECT.format(finding=finding, example=EXAMPLE))
    run("cmake", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build")
    return folder / "build/gemm"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The URL of a repository that holds the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", "--git-dir", folder, "--work-tree", ROOT, "-C", ROOT]
    run("git", "init", "--quiet", "--bare", "--initial-branch", "main", folder)
    run(*git, "add", "--all")
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-qm", "test")
    return folder.as_uri()


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if not all(map(shutil.which, ["dpkg-shlibdeps", "file", "help2man"])):
        pytest.skip("packages need dpkg-dev, file and help2man")
    folder = tmp_path_factory.mktemp("packages")
    quickly = "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, "-D", quickly)
    return {deb.name.split("_")[0]: deb for deb in folder.glob("*.deb")}


@pytest.fixture(scope="module")
def usr(packages, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    for deb in packages.values():
        run("dpkg-deb", "--extract", deb, root)
    return root / "usr"


@pytest.fixture(scope="module")
def packaged_daemon(usr):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("support.BUILD", usr)
        with Daemon() as running:
            assert os.path.samefile(f"/proc/{running.process.pid}/exe", usr / "bin/ckd")
            yield running


def test_pip_installs_from_git_a_package_that_needs_only_numpy(daemon, repository, tmp_path):
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    install += ["--no-cache-dir", "--config-settings", "cmake.build-type=None"]  # compiles sooner
    run(sys.executable, "-m", "pip", *install, "--target", tmp_path, f"git+{repository}")
    [wheel] = tmp_path.glob("ckclient-*.dist-info/WHEEL")
    assert "cp311-abi3" in wheel.read_text()
    assert {each.name for each in tmp_path.iterdir()} == {"ckclient", wheel.parent.name}
    assert (tmp_path / "ckclient/py.typed").exists()
    libraries = run("ldd", tmp_path / "ckclient/_native.abi3.so")
    assert "libc.so" in libraries
    assert "protobuf" not in libraries
    assert "libckclient" not in libraries

    output = run(sys.executable, "-c", USE, PYTHONPATH=tmp_path, CKD_SOCKET=daemon.socket)
    assert output.splitlines() == [
        str(tmp_path / "ckclient/__init__.py"),
        "[[1. 2.]]",
        "bfloat16 needs the package ml_dtypes",
    ]


def test_fetch_content_builds_only_the_client(daemon, repository, tmp_path):
    fetching = f"""
        include(FetchContent)
        FetchContent_Declare(ckd GIT_REPOSITORY {repository} GIT_TAG main)
        FetchContent_MakeAvailable(ckd)
    """
    program = build_project(tmp_path, fetching, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert run(program, CKD_SOCKET=daemon.socket) == PRODUCT
    commands = (tmp_path / "build/compile_commands.json").read_text()
    assert "ckd-src/client/lib/" in commands
    for unwanted in ["-Werror", "ckd-src/daemon/", "ckd-src/client/python/", "ckd-src/tests/"]:
        assert unwanted not in commands
    cache = (tmp_path / "build/CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert "LIBUV" not in cache


def test_the_packages_depend_on_no_gpu_software(packages):
    needs = {name: run("dpkg-deb", "--field", deb, "Depends") for name, deb in packages.items()}
    assert "libuv1" in needs["ckd"]
    assert "libckclient0" in needs["libckclient-dev"]
    assert [each.split()[0] for each in needs["libckclient0"].split(",")] == [
        "libc6",
        "libprotobuf-c1",
    ]
    for vendors in ["cuda", "nvrtc", "hip", "rocm"]:
        assert vendors not in " ".join(needs.values())


def test_the_packaged_ckctl_checks_the_packaged_daemon(usr, packaged_daemon):
    gemm = ["gemm", "-m", "8", "-n", "8", "-k", "8", "--repeats", "1", "--flush", "0", "--verify"]
    run(usr / "bin/ckctl", *gemm, CKD_SOCKET=packaged_daemon.socket)
    run(usr / "bin/ckctl", "status", "--probe", CKD_SOCKET=packaged_daemon.socket)
    assert "\nExecStart=/usr/bin/ckd\n" in (usr / "lib/systemd/system/ckd.service").read_text()
    run(usr / "bin/ckd", "--check-config", "--config", usr.parent / "etc/ckd/ckd.conf")


def test_find_package_gives_the_packaged_library(usr, packaged_daemon, tmp_path):
    program = build_project(
        tmp_path, "find_package(ckd 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={usr}"
    )
    assert run(program, CKD_SOCKET=packaged_daemon.socket) == PRODUCT
    assert "ck_gemm@CKCLIENT_0.1" in run("nm", "--dynamic", program)


@pytest.mark.parametrize("linking", [[], ["--static"]], ids=["shared", "static"])
def test_pkg_config_gives_the_packaged_library(usr, packaged_daemon, tmp_path, linking):
    [found] = usr.glob("lib*/**/ckclient.pc")
    flags = run("pkg-config", "--cflags", "--libs", *linking, found).split()
    program = tmp_path / "gemm"
    run("cc", EXAMPLE, "-o", program, *linking, *flags)
    libraries = found.parents[1]
    assert run(program, CKD_SOCKET=packaged_daemon.socket, LD_LIBRARY_PATH=libraries) == PRODUCT


@pytest.mark.parametrize(
    ("page", "mentions"),
    [
        ("man8/ckd.8", ["--backend", "--pool-cap"]),
        ("man1/ckctl.1", ["CKCTL GEMM", "--verify", "CKCTL DOCTOR", "--socket"]),
        ("man5/ckd.conf.5", [".TH CKD.CONF", "pool-cap"]),
    ],
)
def test_the_man_pages_cover_the_options(usr, page, mentions):
    text = run("zcat", usr / f"share/man/{page}.gz").replace("\\-", "-")
    assert [each for each in mentions if each not in text] == []
