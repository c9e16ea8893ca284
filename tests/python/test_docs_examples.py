"""Runs each page's examples on a private daemon. docs/extending.md has the conventions."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest
from manual import PAGES, examples_of
from support import BUILD, ROOT, Daemon

GIVEN = ROOT / "tests/docs/given"

# With an empty PATH, a command line can reach nothing but these. The page's daemon already runs,
# so ckd only checks its options.
SHELL = f"""set -e -o pipefail
PATH=
sudo() {{ "$@"; }}
ckctl() {{ "{BUILD}/bin/ckctl" "$@"; }}
ckd() {{ "{BUILD}/bin/ckd" --config /dev/null --check-config "$@"; }}
"""

C_HEAD = """#include <ckclient.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include "given.h"
int main(void) {
GIVEN_TO_ALL
"""
C_FLAGS = ["-std=gnu17", "-Wall", "-Wextra", "-Wno-unused", "-Werror"]


def examples(page, language):
    return [each for each in examples_of(page) if each.language == language and each.runs]


def pages_with(language):
    return [page for page in PAGES if examples(page, language)]


def given(page, suffix):
    return GIVEN / (os.path.basename(page).removesuffix(".md") + suffix)


def commands(page):
    code = "".join(each.code for each in examples(page, "sh")).replace("\\\n", "")
    lines = re.findall(r"^(?:sudo )?(?:ckctl|ckd)(?: .*)?$", code, re.M)
    return [re.sub(r" &( |$)", " ", line) for line in lines]  # in the foreground, for the status


def check_private(code):
    assert not re.search(r"/run/|--socket|CKD_SOCKET", code), "only the private daemon may be used"


def check_prints(printed, code, statement):
    """Each comment after such a statement is a line of the output, and they come in order."""
    lines = iter(printed.splitlines())
    for promised in re.findall(statement, code, re.M):
        assert promised in lines, f"{promised!r} is missing from, or out of order in:\n{printed}"


@pytest.fixture
def run(page, tmp_path):
    """Runs a command beside the page's files, and gives its output."""
    if given(page, ".py").exists():
        pytest.importorskip("onnx")
    with Daemon() as daemon:
        environment = os.environ | {"CKD_SOCKET": str(daemon.socket), "OMP_NUM_THREADS": "1"}
        options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 300}

        def run(*command):
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, **options)
            if "LocalEntryNotFoundError" in done.stderr:
                pytest.skip("the model hub cannot be reached")
            assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
            return done.stdout

        if given(page, ".py").exists():
            run(sys.executable, "-P", given(page, ".py"))  # or onnx.py would import itself
        yield run


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(page, run, tmp_path):
    code = ""
    for each in examples(page, "python"):  # on the page's own lines, for tracebacks
        code += "\n" * (each.line - 1 - code.count("\n")) + each.code
    check_private(code)
    python = sys.executable
    if re.search(r"^(import|from) (torch|transformers|sentence_transformers)\b", code, re.M):
        python = os.environ.get("CKD_TEST_TORCH_PYTHON") or pytest.skip("no CKD_TEST_TORCH_PYTHON")
    (tmp_path / "page.py").write_text(code)
    check_prints(run(python, "page.py"), code, r"^print\(.*\)  # (.*)$")


def c_programs(page):
    """Each whole program, and then one of all the fragments. Each of those sees the ones before."""
    fragments = []
    for each in examples(page, "c"):
        code = f'#line {each.line} "{page}"\n{each.code}'
        if "int main(" in code:
            yield code
        else:
            fragments.append(f"{{\n{code}GIVEN_CHECK({each.line})\n")
    if fragments:
        own = f'#include "{given(page, ".h")}"\n' if given(page, ".h").exists() else ""
        yield C_HEAD + own + "".join(fragments) + "}" * len(fragments) + "}\n"


@pytest.mark.parametrize("page", pages_with("c"))
def test_c(page, run, tmp_path):
    library = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lckclient"]
    for code in c_programs(page):
        check_private(code)
        (tmp_path / "page.c").write_text(code)
        includes = [f"-I{ROOT}/include", f"-I{GIVEN.parent}"]
        run(os.environ.get("CC", "cc"), *C_FLAGS, *includes, "page.c", *library, "-o", "page")
        check_prints(run("./page"), code, r"^ *printf\(.*\); /\* (.*) \*/$")


@pytest.mark.skipif(not shutil.which("clang-19"), reason="there is no clang-19")
@pytest.mark.parametrize("page", pages_with("cpp"))
def test_device_code_compiles(page):
    body = "".join(each.code for each in examples(page, "cpp"))
    code = f"#include <ckd/prim.h>\n__global__ void example(int *row, int length) {{\n{body}}}"
    command = [ROOT / "tests/targets/clang-compile.sh", "gfx942"]
    environment = os.environ | {"CPATH": str(BUILD / "include")}
    subprocess.run(
        command, input=code.encode(), env=environment, stdout=subprocess.PIPE, check=True
    )


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, run):
    for command in commands(page):
        if "ckctl" in command:
            check_private(command)
        run("bash", "-c", SHELL + command)


@pytest.mark.parametrize("page", pages_with("ini"))
def test_configuration(page, run, tmp_path):
    for each in examples(page, "ini"):
        if each.code.startswith("# /etc/ckd/ckd.conf"):
            (tmp_path / "ckd.conf").write_text(each.code)
            run("bash", "-c", SHELL + "ckd --config ckd.conf")


@pytest.mark.parametrize("page", PAGES)
def test_what_is_not_run_parses(page):
    for each in examples_of(page):
        if each.language == "python":
            ast.parse(each.code, f"{page}:{each.line}")
        elif each.language == "sh":
            subprocess.run(["bash", "-n"], input=each.code, text=True, check=True)
