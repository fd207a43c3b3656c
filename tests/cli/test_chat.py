"""The terminal chat, through a pseudo-terminal."""

import codecs
import fcntl
import os
import pty
import re
import select
import termios

import pytest

SPEED_LINE = r"prompt: (\d+) reused, (\d+) processed"
PROGRESS_BAR = re.compile(r"(\x1b\[Kreading the prompt [^\x1b]*)+\x1b\[K")  # only on a busy machine
SEEDED = ["--seed", 1, "-n", 12]


class Terminal:
    def __init__(self, tovrin, *args):
        self.tovrin = tovrin
        self.keyboard, device = pty.openpty()
        self.process = tovrin.start(
            "run",
            *args,
            env={"TERM": "xterm", "NO_COLOR": "1"},
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)
        self.decoder = codecs.getincrementaldecoder("utf-8")()
        self.unread = ""

    def expect(self, pattern):
        """Returns the output up to the end of `pattern`."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.keyboard], [], [], 60)[0], self.unread
            self.unread += self.decoder.decode(os.read(self.keyboard, 65536)).replace("\r", "")
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen

    def enter(self, keys):
        """Waits until the editor has the terminal, and types."""
        self.expect(r"\x1b\[\?2004h[>.] ")
        while termios.tcgetattr(self.keyboard)[3] & termios.ICANON:
            select.select([], [], [], 0.01)
        os.write(self.keyboard, keys.encode())
        self.expect(r"\x1b\[\?2004l")

    def say(self, keys):
        """Returns the reply with any notes, and the counts of reused and processed tokens."""
        self.enter(keys + "\r")
        reply, reused, processed, _ = re.split(SPEED_LINE, self.expect(SPEED_LINE))
        return PROGRESS_BAR.sub("", reply), int(reused), int(processed)

    def leave(self, keys="\x04"):
        self.enter(keys)
        self.tovrin.finish(self.process)
        assert termios.tcgetattr(self.keyboard)[3] & termios.ECHO


@pytest.fixture
def chat(tovrin, models):
    terminals = []

    def start(*args, model="llama"):
        terminals.append(Terminal(tovrin, models / model, *args))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.keyboard)


@pytest.mark.parametrize("model", ["llama", "gemma3", "qwen35moe"])
def test_a_second_turn_processes_only_what_is_new(chat, model):
    terminal = chat("--seed", 1, "-n", 80, "-b", 16, model=model)
    first_reply, reused, first_length = terminal.say("Z" * 60)
    assert reused == 0
    assert terminal.say("And then?")[1] > 60

    terminal.enter("/clear\r")
    reply, reused, processed = terminal.say("Z" * 60)
    assert (reply, reused + processed) == (first_reply, first_length)
    terminal.leave("/exit\r")


def test_regenerate_gives_another_reply_to_the_same_prompt(chat):
    terminal = chat(*SEEDED)
    terminal.enter("/regenerate\r")
    terminal.expect("nothing to regenerate")
    first_reply, _, length = terminal.say("Hi")
    reply, reused, processed = terminal.say("/regenerate")
    assert (reused, processed) == (length - 1, 1)
    assert reply != first_reply
    terminal.enter("/help\r")
    terminal.expect("/clear")
    terminal.enter("/nope\r")
    terminal.expect("no command /nope")
    terminal.enter("/system be nice\r")
    terminal.expect("no command /system")
    terminal.leave("/Exit\r")


def test_recurrent_state_returns_to_any_message_and_to_the_system_prompt(chat, hybrid):
    args = ["--system", "S" * 200, "--temp", 0, "-n", 6, "-b", 16, "-ctk", "q8_0", "-ctv", "q8_0"]
    terminal = chat(*args, model=hybrid)
    first_reply, _, first_length = terminal.say("Z" * 60)
    second_reply, reused, processed = terminal.say("Y" * 60)
    second_length = reused + processed
    assert reused > 260
    terminal.say("X" * 60)
    assert terminal.say("/regenerate")[2] < 20

    terminal.enter("/edit 2\r")
    reply, reused, processed = terminal.say("")
    assert (reply, reused + processed) == (second_reply, second_length)
    assert processed < 90
    terminal.enter("/edit\r")
    _, reused, processed = terminal.say("\x01!")
    assert reused > first_length
    assert reused + processed == second_length + 1

    terminal.enter("/clear\r")
    terminal.say("W")
    terminal.enter("/clear\r")
    reply, reused, _ = terminal.say("Z" * 60)
    assert reply == first_reply
    assert reused > 200
    terminal.leave()


def test_turns_that_were_fed_again_can_be_edited(chat, hybrid):
    terminal = chat("-c", 2048, "--temp", 0, "-n", 4, model=hybrid)
    assert any("dropped" in terminal.say(letter * 150)[0] for letter in "ABCDEFGHIJKLMNOP")
    terminal.enter("/edit 2\r")
    _, reused, processed = terminal.say("")
    assert reused > 2 * processed
    terminal.leave()


def test_an_edit_starts_from_the_message_and_can_be_given_up(chat, tmp_path):
    template = tmp_path / "echo.jinja"
    template.write_text(
        "{% set said = messages | selectattr('role', 'eq', 'user') | map(attribute='content') | list %}"
        "{{ raise_exception('got ' ~ said | tojson) if said[-1].endswith('!') }}{{ said }}"
    )
    terminal = chat("--chat-template-file", template, *SEEDED)
    terminal.enter("/edit\r")
    terminal.expect("nothing to edit")
    terminal.say("café\x1b\r\tone")
    terminal.say("two")
    terminal.enter("/edit 3\r")
    terminal.expect("from 1 to 2")
    terminal.enter("/edit\r")
    terminal.enter("\x03")
    terminal.expect("nothing was changed")
    terminal.enter("/EDIT 2\r")
    terminal.enter("!\r")
    assert 'got ["café\\n\\tone!"]' in terminal.expect(r"got \[.*\]")
    terminal.enter("three!\r")
    assert 'got ["café\\n\\tone", "two", "three!"]' in terminal.expect(r"got \[.*\]")
    terminal.leave()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["cafx\x7fé 日本🙂\x7f"], "café 日本"),
        (["wo\x01t"], "two"),
        (["\x1b[200~one\r\ttwo\r\n/exit\x1b[201~!"], "one\n\ttwo\n/exit!"),
        (["one\x1b\rtwo"], "one\ntwo"),
        (["one\\\r", "two"], "one\ntwo"),
        (["never mind\x03", "Hi"], "Hi"),
        (["/usr/bin is what?"], "/usr/bin is what?"),
        ([" /tmp is full"], " /tmp is full"),
    ],
)
def test_editing(chat, tmp_path, keys, message):
    template = tmp_path / "echo.jinja"
    template.write_text("{{ raise_exception('got ' ~ messages[-1].content | tojson) if messages[-1].content != '?' }}")
    terminal = chat("--chat-template-file", template)
    for line in keys[:-1]:
        terminal.enter(line)
    terminal.enter(keys[-1] + "\r")
    escaped = message.replace("\n", "\\n").replace("\t", "\\t")
    assert f'got "{escaped}"' in terminal.expect(r'got ".*"')
    terminal.leave()


def test_history_is_private_and_outlives_the_chat(tovrin, chat):
    terminal = chat(*SEEDED)
    expected = terminal.say("a café\x1b\rin two lines")
    terminal.leave()
    assert (tovrin.home / ".local/state/tovrin/history").stat().st_mode & 0o077 == 0
    terminal = chat(*SEEDED)
    assert terminal.say("\x1b[A") == expected
    terminal.leave()


def test_ctrl_c_stops_the_reply_and_keeps_the_chat(chat):
    terminal = chat("-c", 200000, "--temp", 0, "--presence-penalty", -1000, "--allow-loops")
    for keys in ("Z" * 40 + "\r", "/regenerate\r"):
        terminal.enter(keys)
        terminal.expect(r"(?s).{3}")
        os.write(terminal.keyboard, b"\x03")
        terminal.expect(r"stopped \(cancelled\)")
    assert int(re.search(SPEED_LINE, terminal.expect(SPEED_LINE))[1]) > 40
    terminal.leave()


def test_a_full_context_drops_turns_and_a_long_message_is_refused(chat):
    terminal = chat("-c", 128, *SEEDED)
    assert "dropped the oldest" not in terminal.say("Z" * 40)[0]
    terminal.enter("Z" * 130 + "\r")
    terminal.expect("error: the prompt has .* the context holds 128")
    assert "dropped the oldest turn" in terminal.say("Y" * 40)[0]
    terminal.leave()


def test_a_model_cannot_send_control_characters_to_a_terminal(tovrin, models, chat):
    # With these settings a reply wanders through the vocabulary. Find one that comes to ESC.
    args = ["-p", "Hi", "-n", 290, "--temp", 1000, "--presence-penalty", 1000]
    for seed in range(30):
        if "\x1b" in tovrin("run", models / "llama", *args, "--seed", seed).stdout:
            break
    shown = chat(*args, "--seed", seed).expect(SPEED_LINE)
    assert "␛" in shown
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown)
