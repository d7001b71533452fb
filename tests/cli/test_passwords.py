import getpass
import sys

from cli.passwords import read_password


def test_the_password_is_asked_for_in_the_operators_language(monkeypatch, capsys):
    prompts = []
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(getpass, "getpass", lambda prompt: prompts.append(prompt) or "correct horse")
    assert read_password("zh-TW", from_stdin=False) == "correct horse"
    shown = capsys.readouterr().err + "".join(prompts)
    assert "密碼" in shown and "再輸入一次" in shown
