import os
import subprocess
import sys

from support import ROOT

USE = """
import sys
import numpy as np
import ckclient
assert "ml_dtypes" not in sys.modules
sys.modules["ml_dtypes"] = None
ck = ckclient.connect(sys.argv[1])
print(ckclient.__file__)
print(ck.gemm([[1, 2]], ck.constant(np.eye(2))))
try:
    ck.zeros(1, "bfloat16")
except ckclient.Error as error:
    print(error)
"""


def test_pip_installs_a_package_that_works_without_ml_dtypes(daemon, tmp_path):
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *install, "--target", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("ckclient-*.dist-info/WHEEL")
    assert "cp311-abi3" in wheel.read_text()
    assert {each.name for each in tmp_path.iterdir()} == {"ckclient", wheel.parent.name}
    assert (tmp_path / "ckclient/py.typed").exists()

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", USE, daemon.socket], env=environment)
    assert output.decode().splitlines() == [
        str(tmp_path / "ckclient/__init__.py"),
        "[[1. 2.]]",
        "bfloat16 needs the package ml_dtypes",
    ]
