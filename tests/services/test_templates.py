"""The template language, beside Go's own: Docker's client renders a context without a daemon."""

import subprocess

import pytest

from harness import HUTCH, TIMEOUT, require_program

TEMPLATES = [
    'a {{- " b " -}} c {{/* x */}} {{- /* y */ -}} d {{-3}} {{ 0x1f }} {{017}} {{+2}}',
    r'{{"a\tb\x41\101\u00e9\U0001F600\\\""}} {{`raw\n}}`}}',
    "{{1.5}} {{.5}} {{2.0}} {{1234567.0}} {{1000000.0}} {{0.00001}} {{true}}",
    '{{print 1 2 "a" 3 "b" "c" true 4}}|{{println 1 "a"}}|{{print}}',
    '{{printf "%5d|%-5d|%05d|%+d|%x|%#x|%o|%b|%c|%.3d" 1 2 -3 4 255 255 8 5 8364 7}}',
    r'{{printf "%6s|%-6s|%.2s|%q|%x|%v|%t|%%" "é" "b" "éèê" "a\"\n" "hi" 1 true}}',
    '{{printf "%f|%.2f|%8.3f|%e|%g|%v" 1.5 2.675 -3.0 1234.5 1234567.0 0.25}}',
    '{{printf "%d %s" "a" 1}} {{printf "%s %s" "a"}} {{printf "%s" "a" 2 "b"}}',
    '{{$l := split "a,b c," ","}}{{$l}} {{len $l}} {{printf "%q %s" $l $l}} {{json $l}}',
    '{{split "aé" ""}} {{split "" ","}} {{len (split "" "")}} {{join (split "a--b" "--") "+"}}',
    '{{range $i, $e := split "a b c d" " "}}{{if eq $i 1}}{{continue}}{{end}}{{$i}}{{$e}}{{.}}'
    "{{if ge $i 2}}{{break}}{{end}},{{end}}",
    '{{range split "" ""}}x{{else}}empty{{end}}',
    '{{if 0}}a{{else if ""}}b{{else if not nil}}c{{else}}d{{end}}',
    '{{with 0}}a{{else}}b{{end}} {{with $x := "c"}}{{.}}{{$x}}{{end}}',
    "{{$x := 1}}{{if true}}{{$x = 2}}{{$x := 3}}{{$x}}{{end}}{{$x}} {{$x := print $x $x}}{{$x}}",
    '{{and 1 0 2}} {{and 1 2}} {{or 0 "" "x" 2}} {{or 0 ""}}| {{or 1 (index "" 5)}} {{0 | or ""}}',
    '{{eq 1 2 1}} {{ne "a" "b"}} {{lt 1 2}} {{le 2 2}} {{gt "b" "a"}} {{ge 1.5 2.5}}',
    '{{"a" | printf "%s-%s" "b" | upper}} {{lower "AB"}} {{title "ab cd_ef-gh 1a"}}',
    '[{{pad "a" 1 2}}] [{{pad "" 1 2}}] {{truncate "abcdef" 3}} {{truncate "a" 3}}',
    '{{slice "abcdef" 1}} {{slice "abcdef" 1 3}} {{slice (split "a b c" " ") 1}} {{index "a" 0}}',
    '{{len "é"}} {{json "<é>"}} {{json 1}} {{(print (len (print 123)))}}',
]

MISTAKES = [
    "{{",
    "{{}}",
    "{{end}}",
    "{{if 1}}",
    "{{if}}{{end}}",
    "{{if 1}}{{else}}{{else}}{{end}}",
    "{{break}}",
    "{{$x}}",
    "{{if 1}}{{$x := 1}}{{end}}{{$x}}",
    "{{$a, $b := 1}}",
    "{{nothing}}",
    "{{(1}}",
    "{{1)}}",
    '{{"a}}',
    r'{{"\q"}}',
    '{{"a""b"}}',
    "{{1 2}}",
    "{{len 1}}",
    "{{len}}",
    '{{eq 1 "1"}}',
    '{{index "a" 1}}',
    '{{slice "a" 2}}',
    '{{range "a"}}{{end}}',
    "{{upper 1}}",
    "{{.Nothing}}",
]


@pytest.fixture
def both(tmp_path):
    """Returns what Hutch and Docker print for a template, or None for one that refuses it."""
    require_program("docker")

    def render(*command):
        environment = {"PATH": "/usr/local/bin:/usr/bin", "DOCKER_CONFIG": str(tmp_path)}
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT, env=environment, check=False
        )
        assert done.returncode >= 0
        return done.stdout if done.returncode == 0 else None

    return lambda text: (
        render(HUTCH, "version", "-f", text),
        render("docker", "context", "inspect", "default", "-f", text),
    )


@pytest.mark.parametrize("text", TEMPLATES)
def test_a_template_prints_what_go_prints(both, text):
    ours, theirs = both(text)
    assert ours is not None
    assert ours == theirs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{range 3}}{{.}}{{end}}", "012\n"),
        ('{{with 0}}a{{else with $x := "b"}}{{.}}{{$x}}{{else}}c{{end}}', "bb\n"),
    ],
)
def test_syntax_that_newer_versions_of_go_added(both, text, expected):
    ours, theirs = both(text)
    assert ours == expected
    # A client that was built with a Go before 1.23 may refuse it.
    assert theirs in (expected, None)


@pytest.mark.parametrize("text", MISTAKES)
def test_what_go_refuses_is_refused(both, text):
    assert both(text) == (None, None)
