import re

import pytest
from support import ROOT


@pytest.mark.parametrize(
    "page", ["attention", "primitives", "publishing", "python", "rows", "scheduling", "sorting"]
)
def test_the_manual_s_examples(page, daemon, monkeypatch, capsys):
    monkeypatch.setenv("CKD_SOCKET", str(daemon.socket))
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S))
    promised = re.findall(r"^print\(.*  # (.*)$", code, re.M)
    exec(code, {})
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
