"""The `photolode` command, run in this process or in one of its own."""

import gc
import json
import os
import signal
import subprocess
import sys
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from tempfile import TemporaryFile
from unittest import mock

from program import COMMAND

from photolode.workflows.cli.main import main

_HIDDEN_BY_PYTHON = DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning


def photolode(*arguments, cwd=".", env=None, check=False):
    """Call the command's `main` here, and return what `subprocess.run` would. A traceback is raised."""
    argv = ["photolode", *map(str, arguments)]
    with (
        TemporaryFile("w+", encoding="utf-8") as stdout,
        TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as stderr,
    ):
        with chdir(cwd), redirect_stdout(stdout), redirect_stderr(stderr), _as_a_new_program(argv, env):
            try:
                main()
                code = 0
            except SystemExit as stop:
                code = stop.code or 0
        stdout.seek(0)
        stderr.seek(0)
        done = subprocess.CompletedProcess(argv, code, stdout.read(), stderr.read())
    if check:
        done.check_returncode()
    return done


def photolode_json(*arguments, **options):
    """The JSON document of a command that must succeed."""
    done = photolode(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def photolode_process(*arguments, **options):
    """Run the installed command, for what is settled as a process starts. Options are `subprocess.run`'s."""
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)


@contextmanager
def _as_a_new_program(argv, env):
    """Give `main` the state that a new interpreter has, and undo what it changes for the whole process."""
    with ExitStack() as undo:
        undo.enter_context(mock.patch.object(sys, "argv", argv))
        # Otherwise click calls the program "python -m pytest".
        undo.enter_context(mock.patch.object(sys.modules["__main__"], "__package__", None))
        if env is not None:
            undo.enter_context(mock.patch.dict(os.environ, dict(env), clear=True))
        stop = getattr(signal, "SIGBREAK", signal.SIGTERM)
        undo.callback(signal.signal, stop, signal.getsignal(stop))
        undo.callback(gc.set_threshold, *gc.get_threshold())
        undo.callback(setattr, warnings, "formatwarning", warnings.formatwarning)
        undo.enter_context(warnings.catch_warnings())
        warnings.resetwarnings()
        for category in _HIDDEN_BY_PYTHON:
            warnings.simplefilter("ignore", category)
        warnings.showwarning = _print_warning  # pytest would keep them for its summary
        yield


def _print_warning(message, category, filename, lineno, file=None, line=None):
    sys.stderr.write(warnings.formatwarning(message, category, filename, lineno, line))
