import re

from support import ROOT


def test_the_manual_s_examples(daemon, monkeypatch, capsys):
    monkeypatch.setenv("CKD_SOCKET", str(daemon.socket))
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
    promised = re.findall(r"^print\(.*  # (.*)$", code, re.M)
    exec(code, {})
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
