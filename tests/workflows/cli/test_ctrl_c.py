"""No damaged file passes for Ctrl-C."""

import sys

import click
import pytest

from photolode.workflows.cli import main


@pytest.mark.parametrize(
    ("error", "code", "words"), [(EOFError, 1, "ended too early"), (KeyboardInterrupt, 130, "interrupted")]
)
def test_only_ctrl_c_is_an_interruption(monkeypatch, capsys, error, code, words):
    def fail():
        raise error

    monkeypatch.setattr(main, "photolode", click.Command("photolode", callback=fail))
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    monkeypatch.setattr(main.warnings, "formatwarning", main.warnings.formatwarning)  # `main` changes it
    monkeypatch.setattr(sys, "argv", ["photolode"])
    with pytest.raises(SystemExit) as end:
        main.main()
    assert end.value.code == code and words in capsys.readouterr().err
