"""Credentials reach the server, and nothing else."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url

from pipeline import api
from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.tracking.address import explain, find, parse

SECRET = "s3cret"
SMALL = ["eta=0.1", "lambda=1", "epochs=5", "report=false"]


@pytest.fixture
def nowhere(tmp_path, monkeypatch, capfd):
    """Asserts that neither the terminal nor a file holds the secret, and returns the output."""
    monkeypatch.chdir(tmp_path)

    def check():
        printed = "".join(capfd.readouterr())
        assert SECRET not in printed
        files = [path for path in tmp_path.rglob("*") if path.is_file() and "cf" not in path.parts]
        assert not [path for path in files if SECRET.encode() in path.read_bytes()]
        return printed

    return check


@pytest.fixture
def refusing():
    """The host of a server that quotes each request in its refusal, and those requests."""
    seen = []

    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            kind, _, login = self.headers.get("Authorization", "").partition(" ")
            login = base64.b64decode(login).decode() if kind == "Basic" else login
            seen.append(f"{kind} {login} {self.path}")
            self.send_response(401)
            self.end_headers()
            self.wfile.write(seen[-1].encode())

        def log_message(self, *words):
            pass

    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("http://bob@example.com:s3cret@host", "http://***@host"),
        ("https://s3cret@host:5000/mlflow", "https://***@host:5000/mlflow"),
        ("https://s3cret:x-oauth-basic@[::1]:80", "https://***@[::1]:80"),
        ("http://host?token=s3cret", "http://host?***"),
        ("http://host/?anything=a@s3cret#s3cret", "http://host/?***"),
        ("http://ann:P@s3cret#[1@host", "http://***@host"),
        ("postgresql+psycopg://ann:s3cret/@ #x@host/db", "postgresql+psycopg://ann:***@host/db"),
        ("postgresql://host/db?user=a@b&password=s3cret", "postgresql://host/db?user=a@b&***"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Da%3BPWD%3Ds3cret", "mssql+pyodbc:///?***"),
        ("postgresql://ann@host/db?sslmode=require", "postgresql://ann@host/db?sslmode=require"),
        ("sqlite:////home/a@b/x.db", "sqlite:////home/a@b/x.db"),
    ],
)
def test_what_is_shown_names_the_place_and_no_secret(uri, shown):
    address = parse(uri)
    assert address.shown == parse(shown).shown == shown
    assert parse(shown).place == address.place and not parse(shown).secrets
    assert SECRET not in repr(address) + explain(ValueError(f"{address.uri} failed"), address)


@settings(max_examples=200)
@given(st.text(st.sampled_from("a1:/?#@[]&=; é'\\$"), max_size=8))
def test_a_password_reaches_the_driver_whole(odd):
    url = make_url(parse(f"postgresql://ann:{quote('x' + odd, safe='')}@host/db").uri)
    assert (url.username, url.password, url.host) == ("ann", f"x{odd}", "host")
    if not ("?" in odd and "=" in odd and "@" in odd):  # else it is a host with a query
        assert make_url(parse(f"postgresql://ann:x{odd}@host/db").uri) == url


@pytest.mark.parametrize(
    ("uri", "sent"),
    [
        ("http://bob@example.com:s3cret/#,'@{}", "Basic bob@example.com:s3cret/#,' /api"),
        ("http://s3cret@{}", "Bearer s3cret /api"),
        ("http://{}?token=s3cret", "&token=s3cret"),
    ],
)
def test_the_server_gets_them_and_its_refusal_is_shown_without(uri, sent, refusing, nowhere):
    host, seen = refusing
    assert main(["run", *SMALL, f"tracking.uri={uri.format(host)}"]) == 0
    assert seen and all(sent in request for request in seen)
    assert "401" in nowhere()


@pytest.fixture
def own_yaml(tmp_path, refusing, monkeypatch):
    monkeypatch.setenv("PASSWORD", SECRET)
    (tmp_path / "cf/tracking").mkdir(parents=True)
    for name, password in {"plain": SECRET, "env": "${oc.env:PASSWORD}", "key": "${.pw}"}.items():
        text = f"uri: http://ann:{password}@{refusing[0]}\nexperiment: mine\n"
        (tmp_path / f"cf/tracking/{name}.yaml").write_text(text + f"pw: {SECRET}" * (name == "key"))
    return ["--config-dir", str(tmp_path / "cf")]


@pytest.mark.parametrize("words", [["tracking=key"], ["tracking=plain", "hydra/sweeper=basic"]])
def test_those_of_a_users_yaml_are_sent_and_not_stored(words, own_yaml, refusing, nowhere):
    assert main(["run", *SMALL, *words, *own_yaml]) == 0
    assert refusing[1][0].startswith(f"Basic ann:{SECRET} ")
    nowhere()


@pytest.mark.parametrize(
    "word",
    [
        *("tracking=plain", "tracking=env", "tracking=key"),
        *(
            "tracking.uri=http://s3cret@127.0.0.1",
            "tracking.uri=http://a:${oc.env:PASSWORD}@127.0.0.1",
        ),
    ],
)
def test_hydra_prints_the_config_without_them(word, own_yaml, nowhere):
    assert main(["run", word, *own_yaml, "--cfg", "job", "--resolve"]) == 0
    assert "uri: http://***@127.0.0.1" in nowhere()


@pytest.mark.parametrize(
    "words",
    [
        "run traking.uri=http://a:s3cret@127.0.0.1",
        "run tracking=http://s3cret@127.0.0.1",
        "run tracking.uri http://127.0.0.1?token=s3cret",
        "run --tracking.uri=http://a:s3cret@127.0.0.1",
        "run +tracking={uri:http://a:s3cret(@127.0.0.1",
        "run tracking.uri=http://a:s3cret${@127.0.0.1",
        "run tracking.uri=a:s3cret@127.0.0.1",
        "run tracking.uri=http://127.0.0.1/s3cret@127.0.0.1",
        "ui http://a:s3cret@127.0.0.1",
        "resume a +tracking.uri=http://a:s3cret@127.0.0.1",
    ],
)
def test_a_mistake_is_reported_without_them(words, nowhere):
    assert main(words.split()) == 2
    assert "Error" in nowhere()


def test_a_password_under_any_other_key_stays_in_the_frozen_configs_alone(tmp_path):
    url = f"postgresql://ann:{SECRET}@host/db"
    words = f"name={url}", f"description=from {url}", f"+mine='{url}'", f"+odbc='pwd={SECRET}'"
    logins = f"+token='https://{SECRET}@host'", f"+mail='https://ann@example.com:{SECRET}@host'"
    results = api.run(*SMALL, *words, *logins, output_dir=tmp_path)
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert {f.name for f in files if SECRET.encode() in f.read_bytes()} == {"manifest.json"}
    assert SECRET not in str(results.manifest | {"configs": None})
    assert results.manifest["configs"][0]["mine"] == url
    assert results.manifest["constants"]["mine"] == "postgresql://ann:***@host/db"
    assert b"postgresql://ann:***@host/db" in (tmp_path / "mlflow.db").read_bytes()


def test_a_sweep_of_the_first_release_resumes_when_they_are_given_again(
    refusing, nowhere, monkeypatch
):
    host, seen = refusing
    folder = api.run(*SMALL, tracking="none").folder
    stored, whole = f"http://ann:***@{host}", f"http://ann:{SECRET}@{host}"
    (folder / "tracking.json").write_text(json.dumps({"uri": stored, "complete": False}))
    assert "401" in api.resume(folder, tracking__uri=whole).logged.problem
    assert seen[0].startswith(f"Basic ann:{SECRET} ")
    with pytest.raises(UserError, match=r"tracking_uri=http://\*\*\*@"):
        api.resume(folder, tracking_uri=whole)
    nowhere()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", whole)
    assert find(stored, folder).password == SECRET
    assert not find("http://ann:***@127.0.0.1:1", folder).secrets
