"""The pytest plug-in, in pytest runs of their own."""

import pytest

pytestmark = pytest.mark.slow


def test_records_under_xdist_and_replays_with_the_network_blocked(project, server):
    project.write("""
        pytestmark = pytest.mark.cassette(recorded_against="stand-in")

        @pytest.mark.parametrize("text", ["a/b", "a?b", "c"])
        def test_default(text):
            assert ask(text) == 12 + len(text)

        class TestGroup:
            @pytest.fixture
            def answer(self):
                return ask("in a fixture")

            def test_method(self, answer):
                assert answer == 24

        @pytest.mark.cassette("gemini/2.5")
        def test_named():
            assert ask("") == 12
    """)
    plugins = ["pytest_recording.plugin", "xdist.plugin"]
    assert "5 passed" in project.run("-n2", "--record-mode=rewrite", "--block-network", plugins=plugins)
    named, method, first, second, plain = project.cassettes()
    assert named == "cassettes/gemini/2.5.yaml"
    assert method == "cassettes/test_app/TestGroup.test_method.yaml"
    assert plain == "cassettes/test_app/test_default[c].yaml"
    assert first.startswith("cassettes/test_app/test_default[a_b]-")
    assert second.startswith("cassettes/test_app/test_default[a_b]-")

    assert "5 passed" in project.run("--record-mode=once", "--block-network")
    assert len(server.requests) == 5


def test_a_miss_fails_even_if_swallowed_and_a_failed_test_keeps_its_cassette(project, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntokenport_cassette_dir = tapes\n")
    code = """
        @pytest.fixture
        def tidy():
            yield
            assert {tidies}

        @pytest.mark.cassette(recorded_against="stand-in")
        def test_it(tidy):
            try:
                ask({text!r})
            except BaseException:
                pass
            assert {passes}
    """
    project.write(code.format(text="old", passes=True, tidies=True), "unit/test_app.py")
    assert "1 passed" in project.run("--record-mode=once")
    assert project.cassettes() == ["tapes/unit/test_app/test_it.yaml"]

    project.write(code.format(text="newer", passes=False, tidies=True), "unit/test_app.py")
    project.write(code.format(text="newer", passes=True, tidies=False), "unit/test_untidy.py")
    assert "1 failed, 1 passed, 1 error" in project.run("--record-mode=rewrite")
    assert len(project.cassettes()) == 1

    project.write(code.format(text="newest", passes=True, tidies=True), "unit/test_app.py")
    output = project.run("unit/test_app.py")
    assert "1 failed in" in output
    assert '-  "text": "old"' in output
    assert '+  "text": "newest"' in output
    assert "pytest unit/test_app.py::test_it --record-mode=rewrite" in output


@pytest.mark.parametrize("scope", [None, "function", "module"])
def test_an_error_after_a_swallowed_miss_is_shown_with_it(project, scope):
    project.write(f"""
        def application():
            try:
                ask("unrecorded")
            except BaseException:
                pass
            raise KeyError("a fault" + " of its own")

        @pytest.fixture(scope={scope or "function"!r})
        def prepared():
            if {scope!r}:
                application()

        @pytest.mark.cassette
        def test_it(prepared):
            application()
    """)
    output = project.run()
    assert "KeyError: 'a fault of its own'" in output
    assert "POST /v1/count has no recording" in output
    assert "This miss was caught, and the KeyError above came after it." in output


def test_a_miss_in_a_fixture_fails_its_test_once_and_harms_no_other(project):
    project.write("""
        @pytest.fixture
        def early():
            ask("setting up")

        @pytest.fixture
        def late():
            yield
            ask("tearing down")

        @pytest.mark.cassette
        @pytest.mark.parametrize("time", [1, 2])
        def test_early(early, time):
            pass

        @pytest.mark.cassette
        def test_late(late):
            pass

        def test_unmarked():
            assert ask("") == 12
    """)
    output = project.run()
    assert "2 passed, 3 errors" in output
    assert output.count("\nE       To record it") == 3
    assert 'ask("setting up")' in output
    assert "urllib/request.py" not in output


def test_dummy_keys_reach_every_fixture_and_no_other_test(project, server):
    project.write("""
        @pytest.fixture(scope="module")
        def wide():
            return os.environ.get("OPENAI_API_KEY")

        @pytest.fixture(autouse=True)
        def cleared(monkeypatch):
            monkeypatch.delenv("OPENAI_API_KEY", raising=False)

        @pytest.fixture
        def narrow():
            return os.environ.get("OPENAI_API_KEY")

        @pytest.mark.cassette
        def test_marked(narrow, wide, monkeypatch):
            assert wide and narrow and os.environ["OPENAI_API_KEY"] and os.environ["GEMINI_API_KEY"]
            monkeypatch.setenv("GEMINI_API_KEY", "mine")  # undone with `cleared`, by putting the dummy back

        @pytest.mark.vcr(record_mode="once")
        def test_pytest_recordings_own_marker(vcr):
            assert ask("") == 12 and len(vcr) == 1

        def test_unmarked():
            assert ask("") == 12
    """)
    project.write(
        """
        import os

        def test_after_the_module():
            assert not {"OPENAI_API_KEY", "GEMINI_API_KEY"} & set(os.environ)
        """,
        "test_later.py",
        prelude="",
    )
    assert "4 passed" in project.run()


def test_a_run_without_the_marker_loads_only_the_plugin(project):
    project.write("""
        def test_it():
            ours = [name for name in sys.modules if name.startswith("tokenport.testing.")]
            assert ours == ["tokenport.testing.plugin"]
            assert not {"vcr", "yaml", "botocore"} & set(sys.modules)
    """)
    assert "1 passed" in project.run(plugins=[])


def test_names_the_missing_extra(project):
    project.write("""
        sys.modules["vcr"] = None
        from tokenport.testing import CassetteMiss  # as a conftest.py may, for tests that are skipped

        @pytest.mark.cassette
        def test_marked():
            pass

        def test_unmarked():
            pass
    """)
    output = project.run(plugins=[])
    assert "1 passed, 1 error" in output
    assert "vcr is not installed: pip install pytest pytest-recording vcrpy" in output


FIXTURES = """
    pytestmark = pytest.mark.cassette(recorded_against="stand-in")

    @pytest.fixture(scope="session")
    def wide():
        yield ask("wide")
        ask("wide is done")

    @pytest.fixture(autouse=True)
    def always():
        yield ask("always")
        ask("always is done")

    @pytest.fixture(scope="module", autouse=True)
    def with_a_block_of_its_own(record_mode):
        from tokenport.testing import use_cassette

        with use_cassette("block.yaml", record=record_mode == "once", recorded_against="stand-in"):
            ask("block")

    @pytest.mark.parametrize("name", ["first", "second"])
    def test_it(wide, always, name):
        assert (wide, always) == (16, 18)
"""


def test_every_fixture_is_recorded_and_replays_whichever_test_comes_first(project, server):
    project.write(FIXTURES)
    project.write("def test_unmarked(): pass", "test_later.py")  # so `wide` ends outside any marked test
    assert "3 passed" in project.run("--record-mode=once")
    assert project.cassettes()[:2] == ["block.yaml", "cassettes/_shared/fixture.wide.0.yaml"]
    assert len(server.requests) == 7
    assert "2 passed" in project.run("-k", "not first", "--strict-cassettes")
    assert (project.code, len(server.requests)) == (0, 7)


def test_no_fixture_opens_a_connection_and_a_fixtures_own_patch_outlives_the_cassette(project, server):
    project.write("""
        import socket

        @pytest.fixture(scope="session", autouse=True)
        def guard():
            real = socket.getaddrinfo
            socket.getaddrinfo = theirs = lambda *args: real(*args)
            yield theirs
            socket.getaddrinfo = real

        def connect():
            socket.create_connection(("127.0.0.1", int(os.environ["SERVER"].rpartition(":")[2]))).close()

        wide = pytest.fixture(scope="module", name="wide")(lambda: connect())

        @pytest.mark.cassette
        def test_wide(wide):
            pass

        @pytest.mark.cassette
        class TestAutouse:
            @pytest.fixture(autouse=True)
            def tidy(self):
                yield
                connect()

            def test_it(self):
                pass

        def test_unmarked(guard):
            assert socket.getaddrinfo is guard and ask("")
    """)
    output = project.run()
    assert "2 passed, 2 errors" in output
    assert output.count("E       To let it through, add passthrough") == 2


def test_a_suites_own_variables_win_and_an_autouse_fixture_still_gets_a_key(project):
    project.write("""
        from tokenport import get_model

        @pytest.fixture(autouse=True)
        def environment():
            os.environ.setdefault("AZURE_OPENAI_ENDPOINT", "mine")
            if "GEMINI_API_KEY" not in os.environ and not os.getenv("GEMINI_API_KEY"):
                os.environ["GEMINI_API_KEY"] = "mine"
            assert get_model("gpt-5.4-mini").create_client().api_key

        @pytest.fixture
        def later(monkeypatch):
            os.environ.setdefault("CLOUD_ML_REGION", "mine")
            monkeypatch.setenv("ANTHROPIC_API_KEY", os.getenv("ANTHROPIC_API_KEY", "mine"))

        @pytest.mark.cassette
        def test_it(later, monkeypatch):
            for name in ("AZURE_OPENAI_ENDPOINT", "GEMINI_API_KEY", "CLOUD_ML_REGION", "ANTHROPIC_API_KEY"):
                assert os.environ[name] == "mine"
            monkeypatch.delenv("OPENAI_API_KEY")
            with pytest.raises(Exception, match="(?i)api.key"):
                get_model("gpt-5.4-mini").create_client()
    """)
    assert "1 passed" in project.run()


def test_use_cassette_honours_vcr_config_in_a_test_and_in_any_fixture(project, tmp_path):
    project.write("""
        from tokenport.testing import use_cassette

        def record(name):
            with use_cassette(f"{name}.yaml", record=True, recorded_against="stand-in"):
                ask("ann@corp")

        @pytest.fixture
        def vcr_config():
            return {"filter_sensitive_data": {"<WHO>": "ann@corp"}}

        @pytest.fixture(scope="module")
        def wide():
            yield record("wide")
            record("wide-end")

        @pytest.fixture
        def narrow():
            yield
            record("narrow-end")

        def test_body(wide):
            record("body")

        def test_teardown(narrow):
            pass

        def test_last():
            pass
    """)
    assert "3 passed in" in project.run("-Werror")
    assert ["<WHO>" in (tmp_path / name).read_text() for name in project.cassettes()] == [True] * 4


def test_load_dotenv_wins_over_a_dummy_in_any_fixture(project, tmp_path):
    pytest.importorskip("dotenv")
    (tmp_path / ".env").write_text("AZURE_OPENAI_ENDPOINT=mine\n")
    project.write("""
        from dotenv import load_dotenv

        @pytest.fixture
        def settings():
            load_dotenv(".env")

        @pytest.mark.cassette
        def test_it(settings):
            assert os.environ["AZURE_OPENAI_ENDPOINT"] == "mine" and os.environ["OPENAI_API_KEY"]
    """)
    assert "1 passed" in project.run()


def test_a_wider_fixture_is_replayed_even_if_an_unmarked_test_sets_it_up(project, server):
    project.write("""
        @pytest.fixture(scope="module")
        def wide():
            return ask("setting up")

        def test_unmarked(wide):
            assert wide == 12 + len("setting up")

        @pytest.mark.cassette(recorded_against="stand-in")
        def test_marked(wide):
            assert wide == 12 + len("setting up")
    """)
    assert "2 passed" in project.run("--record-mode=once")
    server.reset()
    assert "2 passed" in project.run()
    assert "1 passed" in project.run("-k", "test_marked")
    assert server.requests == []
