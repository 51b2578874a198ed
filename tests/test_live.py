import io
import sys

import pytest
from jupyter_client.manager import run_kernel

from entclust._live import is_interactive, progress

CELL = "from entclust._live import *; print(is_interactive(), list(progress('ab', 2)))"


def test_only_a_live_notebook_gets_a_bar_and_it_leaves_nothing():
    def outputs(client, live):
        messages = []
        client.execute_interactive(CELL, allow_stdin=live, output_hook=messages.append, timeout=120)
        contents = [message["content"] for message in messages]
        text = "".join(content["text"] for content in contents if "text" in content)
        return text, [content["data"] for content in contents if "data" in content]

    with run_kernel() as client:
        assert outputs(client, live=False) == ("False ['a', 'b']\n", [])
        text, displays = outputs(client, live=True)
    assert text == "True ['a', 'b']\n"
    assert "0/2" in displays[1]["text/plain"]
    assert displays[-1] == {}


@pytest.mark.parametrize("terminal", [True, False])
def test_a_script_gets_a_bar_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    assert list(progress("ab", 2)) == ["a", "b"]
    assert ("0/2" in stream.getvalue()) == terminal
    assert not is_interactive()
