import itertools
import json
import shlex
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.guard import rules

OPS = "duduclaw ops channel-ingress list"


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (folder := home / "agents/assistant").mkdir(parents=True)
    (folder / "innocent").symlink_to("agent.toml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DUDUCLAW_HOME", str(home))
        patch.setenv("DUDUCLAW_AGENT_ID", "assistant")
        patch.chdir(folder)
        yield folder


def verdict(command=None, tool="Bash", **given):
    call = {"tool_name": tool, "tool_input": given or {"command": command}}
    try:
        rules.check(json.dumps(call).encode())
    except rules.Blocked as reason:
        return str(reason)
    return "passes"


@pytest.mark.parametrize(
    "command",
    [
        OPS,
        "duduclaw-pro ops channel-ingress rerun x",
        "duduclaw \\\n  ops \\\n  channel-ingress",
        "dudu\\\nclaw ops channel-\\\ningress",
        "# a comment \\\nduduclaw ops chan\\\nnel-ingress",
        "true\n\\duduclaw ops channel-ingress",
        "du'du'\"claw\" o\"\"ps $'channel\\x2dingress'",
        '"dudu"\\claw $"ops" channel-ingress',
        'duduclaw ops "channel"-$"ingress"',
        "duduclaw ops channel-ingress>out",
        "duduclaw>out ops 2>&1 channel-ingress</dev/null",
        "ls | duduclaw 0<in ops >&- channel-ingress",
        "duduclaw <<END ops channel-ingress\nx\nEND",
        f"A=1 env -i -u B C=2 /opt/bin/{OPS}",
        "npx -y duduclaw@latest ops channel-ingress",
        f"sudo -u duduclaw timeout 5 {OPS}",
        "python3 -m cli ops channel-ingress",
        "duduclaw -- ops -- channel-ingress",
        "$(which duduclaw) ops channel-ingress",
        "$(command -v /usr/bin/duduclaw) ops channel-ingress",
        f"(cd /; {OPS}) | cat &",
        f'echo "$({OPS})"',
        f"echo `{OPS}`",
        f"echo `echo \\`{OPS}\\``",
        f"cat <({OPS})",
        f"cat <<END\n$({OPS})\nEND",
        f"cat <<END\nsee `{OPS}`\nEND",
        f"f() {{ {OPS}; }}; if true; then f; fi",
        f"bash -lc '{OPS}'",
        f"bash -c '# a comment \\\n{OPS}'",
        f"env -S '{OPS}'",
        f"eval '{OPS}'",
        f"watch -n 1 {OPS}",
        f"sh <<END\n{OPS}\nEND",
        f"bash <<< '{OPS}'",
        f"echo '{OPS}' | sh",
        f"find . -exec {OPS} ';'",
        "duduclaw user add me@example.com",
        "duduclaw export --out all.tar",
    ],
)
def test_operator_commands_are_blocked(command):
    assert "for operators" in verdict(command)


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> agent.toml",
        ">agent.toml",
        "cat > ./AGENT.toml <<END\nx\nEND",
        "sed -i s/a/b/ agent.toml",
        "echo x | tee -a 'agent'.toml",
        "mv new agent.toml",
        "dd if=new of=agent.toml",
        "rm *.toml",
        "echo x > innocent",
        "python3 -c \"open('agent.toml', 'w')\"",
        "cd ../.. && touch config.toml",
        "cd $DUDUCLAW_HOME; sqlite3 channel_ingress.db 'delete from events'",
        "cp new ../other/notes.txt",
        "cp new ../../agent_resolved/assistant.toml",
        "sh -c 'echo {} > .claude/settings.json'",
    ],
)
def test_changing_settings_is_blocked(command):
    assert "may not change" in verdict(command)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "ls -la | wc -l && git status",
        f"echo {OPS}",
        f"grep -r '{OPS}' docs > found.txt",
        f'git commit -m "explain {OPS} and agent.toml"',
        f"cat > notes.md <<'END'\nRun `{OPS}`, it's fine.\nEND",
        f"ls # {OPS}",
        f"duduclaw turn progress '{OPS}'",
        "duduclaw status --json",
        "cat agent.toml; sed -n 1p SOUL.md; wc -l < agent.toml; find . -name agent.toml",
        "echo x > site/config.toml; rm -f out/*",
        "env python3 -c 'print((1, 2))'",
        'for f in *.csv; do echo "${f%.csv}" $((1 + 2)); done',
        'echo "it\'s"; bash build.sh',
        "echo 你好 > ~nobody-at-all/問候.txt",
    ],
)
def test_harmless_commands_pass(command):
    assert verdict(command) == "passes"


def test_file_tools_are_guarded_too(folder):
    assert "may not change" in verdict(tool="Write", file_path=str(folder / "agent.toml"))
    assert "may not change" in verdict(tool="Edit", file_path=str(folder / "../../config.toml"))
    assert verdict(tool="Write", file_path="notes.md", content=OPS) == "passes"
    assert verdict(tool="Read", file_path="agent.toml") == "passes"


@pytest.mark.parametrize(
    "command",
    [
        None,
        ["ls"],
        "echo 'open",
        "a\0b",
        "x" * 200_001,
        "eval " * 50 + "ls",
        "$(" * 20_000 + OPS + ")" * 20_000,
    ],
    ids=["null", "list", "quote", "nul", "long", "evals", "nested"],
)
def test_a_command_that_cannot_be_read_is_blocked(command):
    assert verdict(command) != "passes"


def call(command):
    return json.dumps({"tool_name": "Bash", "tool_input": {"command": command}}).encode()


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (call("ls"), 0),
        (b"\xef\xbb\xbf" + call("ls") + b"\r\n", 0),
        (call(OPS), 2),
        (b"", 2),
        (b"[]", 2),
        (b"\xff", 2),
    ],
)
def test_the_hook_speaks_in_exit_codes(tmp_path, data, status):
    hook = [sys.executable, "-I", "-m", "cli", "hook", "agent-file-guard"]
    done = subprocess.run(hook, input=data, capture_output=True, env={"HOME": str(tmp_path)})
    assert (done.returncode, done.stdout) == (status, b"")
    assert done.stderr.startswith(b"BlockedOperatorCommand") == bool(status)


SPELLINGS = [
    *("{}", "{}", "'{}'", '"{}"', "\\{}", "$'{}'", '$"{}"', "{}\\\n", "''{}", '"{}\\\n"'),
]
GAPS = [" ", "\t", " \\\n ", ">out ", " 2>&1 ", " </dev/null ", " 0<out ", " 3>&- ", " <<<x ", " &>>out "]
PREFIXES = ["", "", "A=1 ", "env B=2 ", "command ", ">out ", "time ", "! ", "nice -n 1 "]
FRAMES = [
    *("{}", "({})", "{{ {}; }}", "true && {}", "echo | {}", "true\n{}", "# note \\\n{}", "{} & wait"),
    *(
        'echo "$( {} )"',
        "if {}; then :; fi",
        "for i in 1; do {}; done",
        "case a in a) {};; esac",
        "x=$( {} )",
    ),
]


@st.composite
def scripts(draw):
    def spelt(word):
        cuts = sorted({0, len(word), *draw(st.lists(st.integers(1, len(word) - 1), max_size=3))})
        pieces = [word[start:end] for start, end in itertools.pairwise(cuts)]
        return "".join(draw(st.sampled_from(SPELLINGS)).format(piece) for piece in pieces)

    program = draw(st.sampled_from(["duduclaw", "duduclaw-pro", "./bin/duduclaw", "echo duduclaw"]))
    words = [*program.split(), *draw(st.sampled_from([("ops", "channel-ingress"), ("status", "--json")]))]
    script = draw(st.sampled_from(PREFIXES))
    script += "".join(spelt(word) + draw(st.sampled_from(GAPS)) for word in words)
    for frame in draw(st.lists(st.sampled_from([*FRAMES, "bash -c", "eval"]), max_size=3)):
        script = frame.format(script) if "{}" in frame else f"{frame} {shlex.quote(script)}"
    return script


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """A folder in which `duduclaw` only writes down its arguments."""
    stage = tmp_path_factory.mktemp("stage")
    (stage / "bin").mkdir()
    (stage / "out").touch()
    for name in ("duduclaw", "duduclaw-pro"):
        (stage / "bin" / name).write_text('#!/bin/sh\necho "$@" >> "$HOME/ran"\n')
        (stage / "bin" / name).chmod(0o700)
    return stage


@settings(derandomize=True, max_examples=400, deadline=None)
@given(script=scripts())
def test_the_guard_agrees_with_bash_itself(stage, script):
    (stage / "ran").write_text("")
    environment = {"PATH": f"{stage}/bin:/usr/bin:/bin", "HOME": str(stage)}
    bash = [shutil.which("bash"), "-c", script]
    subprocess.run(bash, cwd=stage, env=environment, capture_output=True, stdin=subprocess.DEVNULL)
    if "ops channel-ingress" in (stage / "ran").read_text():
        assert verdict(script) != "passes"
    elif (stage / "ran").read_text():
        assert verdict(script) == "passes" or "cannot be read" in verdict(script)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.sampled_from([*"ab '\"\\$(){}<>|&;#\n`=*~你"]), max_size=30))
def test_no_text_crashes_the_guard(script):
    assert verdict(script) == "passes" or verdict(script).endswith(".")
