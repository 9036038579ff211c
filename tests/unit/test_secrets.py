"""What counts as a secret, what is made from one, and what is left alone."""

import random
import time

import pytest

from dshplay.errors import Position
from dshplay.language.expressions import Scope
from dshplay.language.values import Expr
from dshplay.secrets import MASK, Secrets, is_literal_secret, is_secret_name, mask_shapes, mask_source_line
from dshplay.secrets.derived import follow_through_program
from dshplay.secrets.names import Hint
from dshplay.stage import diffs

KEY = "q7Zp4-Xk29vLm8Tw"


@pytest.mark.parametrize(
    "name",
    [
        "apiKey",
        "someApiKey",
        "API_KEY",
        "x-api-key",
        "GITHUB_PAT",
        "githubPat",
        "PGPASSWORD",
        "MYSQL_PWD",
        "db_pass",
        "_authToken",
        "clientSecret",
        "Authorization",
        "gateway_key",
        "masterKey",
        "password2",
        "--token",
    ],
)
def test_a_secret_s_name_is_known(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "max_tokens",
        "maxInlineTokens",
        "max_token",
        "eos_token",
        "sort_key",
        "public_key",
        "key",
        "PWD",
        "PATH",
        "compat",
        "bypass",
        "token_file",
        "apiKeyEnv",
        "author",
        "tokenizer",
    ],
)
def test_an_ordinary_name_is_no_secret_s(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    "written",
    [
        "mcp --api-key %s --port 80",
        "mcp --api-key '%s' --port 80",
        "mcp --token=%s",
        '["--api-key", "%s", "x"]',
        "args:\n  - --access-token\n  - %s\n",
        'curl -H "Authorization: Bearer %s" https://example.org',
        "curl -H 'Authorization: Basic %s'",
        "--header Authorization:%s",
        "--header=X-Api-Key:%s",
        "header: Bearer %s",
        "https://mcp.example/sse?someApiKey=%s&profile=a",
        "https://mcp.example/sse?a=1&key=%s#top",
        "https://mcp.example/sse?sig=%s",
        "postgres://me:%s@db/app",
        "https://%s@git.example/repo",
        "GITHUB_PAT=%s ./run",
        "docker run -e DB_PASSWORD=%s image",
        '{"password":"%s"}',
        '{\\"password\\": \\"%s\\"}',
        "//registry.example/:_authToken=%s",
        "curl -s -u me:%s https://example.org",
        "sshpass -p %s ssh there",
        "mysql -u root -p%s app",
    ],
)
def test_a_secret_written_into_text_is_masked_and_the_rest_is_kept(written):
    assert mask_shapes(written % KEY) == written % MASK
    assert mask_source_line(written % KEY) == written % ("*" * len(KEY))
    assert is_literal_secret("", written % KEY)


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens: 4096",
        "run --max-tokens 4096 --token-file /etc/token --key ./server.pem --verbose",
        "run --token --verbose",
        'curl -H "Authorization: Bearer $TOKEN"',
        "api_key: '{{ vault_key }}'",
        "apiKey: !!js process.env.MY_KEY",
        "credential: GATEWAY_API_KEY",
        "has_token: true",
        "It uses Bearer authentication.",
        "https://git.example/a/b/commit/3f786850e387550fdab836ed7e6dc881de23001b?page=2",
        "git@git.example:team/repo.git",
        "docker run --user 1000:1000 -p 80:80 image",
        "docker run --name mysql -p3306:3306 image",
        "ansible-playbook --ask-become-pass site2.yml",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_shapes(text) == text and not is_literal_secret("", text)


def test_a_password_may_start_with_a_dollar_sign():
    assert mask_shapes("password: $uperSecret") == f"password: {MASK}"


def test_prose_about_secrets_is_not_taken_for_one():
    assert not is_literal_secret("persona", "Never reveal the password: it is private. Pass --token when asked.")


@pytest.mark.parametrize(
    "piece", ["a", "token=", "--token ", "key=", "token: ", "://a:", "https://", "curl ", "eyJ-", "Bearer "]
)
def test_masking_takes_time_in_proportion_to_the_text(piece):
    started = time.process_time()
    mask_shapes("password@ " + piece * (50_000 // len(piece)))
    assert time.process_time() - started < 2


VARIABLES = {
    "api_key": KEY,
    "password": 48151623,
    "db": {"host": "db.internal", "port": 5432, "password": "hunter2-hunter2"},
    "users": [{"name": "alice", "token": "t0ken-of-alice"}, {"name": "bobby", "token": "t0ken-of-bobby"}],
    "url": "https://me:pa55-in-url@example.org/path",
    "max_tokens": 4096,
    "encoded": Expr("{{ api_key | b64encode }}", Position("vars")),
}


def rendered(source):
    scope = Scope(VARIABLES, None)
    return scope.render(Expr(source, Position("test"))), scope.secrets


@pytest.mark.parametrize(
    "source",
    [
        "{{ api_key | b64encode }}",
        "{{ encoded | lower }}",
        "{{ api_key | hash('sha256') }}",
        "{{ api_key[2:9] }}",
        "{{ api_key[:3] }}",
        "{{ api_key[:3] }}{{ api_key[4:6] }}",
        "{{ api_key[0] ~ api_key[2] ~ api_key[4] ~ api_key[6] }}",
        "{{ api_key.upper() }}",
        "{{ api_key.encode().hex() }}",
        "{{ api_key.split('-') | last }}",
        "{{ api_key | list | join(' ') }}",
        "{{ '{:.8}'.format(api_key) }}",
        "{{ '%.8s' % api_key }}",
        "{{ ('me:' ~ api_key) | b64encode }}",
        "{{ [api_key] | map('reverse') | first }}",
        "{{ db | to_json | b64encode }}",
        "{{ users | map(attribute='token') | map('upper') | first }}",
        "{{ url | b64encode }}",
        "{{ password }}",
        "{{ password + 1 }}",
        "{{ password | string | reverse }}",
        "{% set copy = api_key | reverse %}{{ copy }}",
        "{% filter upper %}{{ api_key }}{% endfilter %}",
        "{% for letter in api_key %}{{ letter }}.{% endfor %}",
        "{% macro loud(text) %}{{ text | upper }}{% endmacro %}{{ loud(api_key) }}",
    ],
)
def test_a_value_made_from_a_secret_is_a_secret(source):
    value, secrets = rendered(source)
    assert secrets.mask(value) == MASK


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("{{ max_tokens * 2 }}", 8192),
        ("{{ api_key is defined and api_key | length > 8 }}", True),
        ("{{ api_key | ternary('present', 'missing') }}", "present"),
        ("{{ db.host | upper }}:{{ db['port'] }}", "DB.INTERNAL:5432"),
        ("{{ '%(host)s:%(port)s' % db }}", "db.internal:5432"),
        ("{{ db | to_json }}", f'{{"host": "db.internal", "port": 5432, "password": "{MASK}"}}'),
        ("{{ users | map(attribute='name') | join('+') | upper }}", "ALICE+BOBBY"),
        ("{{ users | join(',', attribute='name') }}", "alice,bobby"),
        ("{{ url.split('@')[1] }}", "example.org/path"),
        ("{{ 'Token ' ~ encoded }}", f"Token {MASK}"),
        ("port {{ db.port }}\nkey {{ encoded }}\nend", f"port 5432\nkey {MASK}\nend"),
        ("port {{ db.port }}\nstarts with {{ api_key[:3] }}\nend", f"port 5432\n{MASK}\nend"),
    ],
)
def test_what_stands_beside_a_secret_stays_readable(source, shown):
    value, secrets = rendered(source)
    assert secrets.mask(value) == shown


def test_no_chain_of_operations_launders_a_secret():
    steps = ["%s | b64encode", "%s | upper", "%s | reverse", "(%s)[1:]", "(%s)[::2]", "%s | hash", "%s | urlencode"]
    steps += ["%s | list | join", "[%s] | first", "{'a': %s}.a", "%s | to_json | from_json", "(%s).swapcase()"]
    chance = random.Random(1)
    for _ in range(150):
        source = "api_key"
        for step in chance.choices(steps, k=chance.randint(1, 5)):
            source = step % source
        value, secrets = rendered("{{ " + source + " }}")
        assert not value or not any(map(str.isalnum, secrets.mask(value))), source


def test_a_vault_s_values_are_all_masked_but_only_its_secrets_are_certain():
    secrets = Secrets()
    vault = {"user": "deploy", "host": "db01.example.org", "port": 5432, "db_password": "hunter2", "tickets": KEY}
    secrets.add_named(vault, Hint.CONCEALED)
    assert secrets.certain == {"hunter2", KEY}
    assert secrets.mask(vault) == dict.fromkeys(vault, MASK) | {"port": 5432}


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (KEY[::-1], MASK),
        (f"one\nhas {KEY.upper()}\n", f"one\nhas {MASK}\n"),
        ("cTdacDQtWGsyOXZMbThUdwo=\nnext", f"{MASK}\nnext"),
        ("3f786850e387550fdab836ed7e6dc881de23001b  -", f"{MASK}  -"),
        ("logged in as deploy", "logged in as deploy"),
    ],
)
def test_what_a_program_makes_of_a_secret_is_a_secret(output, shown):
    secrets = Secrets([KEY], [KEY])
    follow_through_program(secrets, {"stdin": KEY}, output)
    assert secrets.mask(output) == shown


def test_a_diff_hides_the_secret_that_a_new_one_replaces():
    lines = diffs.unified("conf", b"port 1\nlogin old-one;\n", f"port 2\nlogin {KEY};\n".encode(), Secrets([KEY]))
    assert list(lines)[3:] == ["-port 1", f"-login {MASK};", "+port 2", f"+login {MASK};"]
