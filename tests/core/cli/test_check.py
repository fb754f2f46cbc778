import json

KEY = "sk-ant-api03-" + "a1B2c3D4" * 6
CASSETTE = "interactions:\n- request:\n    headers:\n      x-api-key: [{}]\n"


def test_a_finding_fails_the_check_and_is_masked(cli, save):
    save("tapes/clean.yaml", CASSETTE.format("REDACTED"))
    save("tapes/deep/leaky.yaml", CASSETTE.format(KEY))
    run = cli("cassettes", "check", "tapes")
    finding, total = run.out.splitlines()
    assert run.code == 1
    assert finding.startswith("tapes/deep/leaky.yaml:4: ")
    assert KEY[10:] not in run.out
    assert total.startswith("Found 1 secret in 2 files.")


def test_a_folder_s_har_files_are_checked(cli, save):
    save("tapes/polly.har", {"log": {"entries": [{"request": {"headers": [{"value": KEY}]}}]}})
    assert cli("cassettes", "check", "tapes").code == 1


def test_clean_cassettes_pass(cli, save):
    run = cli("cassettes", "check", save("clean.yaml", CASSETTE.format("REDACTED")))
    assert run == (0, "Found no secrets in 1 file.\n", "")


def test_what_was_not_checked_is_no_pass(cli, save):
    save("tapes/README.md", "Nothing here yet.")
    assert "has no files that end in .yaml" in cli("cassettes", "check", "tapes").error
    assert cli("cassettes", "check", save("broken.yaml", "a: [")).error.startswith("broken.yaml: line")


def whole(*headers):
    request = {"method": "GET", "uri": "https://models.invalid"}
    return {
        "interactions": [{"request": request, "response": {"status": 200, "headers": h}} for h in headers]
    }


COOKIES = [{"set-cookie": f"__cf_bm=value{number}"} for number in range(30)]


def test_a_credential_stands_above_a_count_of_the_cookies(cli, save):
    name = save("tape.json", whole(*COOKIES, {"x-api-key": KEY}))
    first, second, total = cli("cassettes", "check", name).out.splitlines()
    assert first.endswith("credential header: sk-ant-******** (high, in x-api-key)")
    assert second == "cookie: 30 in 1 file (low); --all lists them"
    assert "1 high, 30 low" in total
    assert len(cli("cassettes", "check", name, "--all").out.splitlines()) == 32
    assert json.loads(cli("cassettes", "check", name, "--json").out.splitlines()[0])["severity"] == "high"


def test_any_finding_fails_unless_it_is_allowed_or_too_slight(cli, save):
    name = save("tape.json", whole(*COOKIES))
    allowed = save("allowed.txt", "\ufeff# Cloudflare's\r\n\r\n set-cookie \r\n")
    options = [
        (),
        ("--fail-on", "medium"),
        ("--allow", "cookie"),
        ("--allow-file", allowed),
        ("--fail-on", "x"),
    ]
    assert [cli("cassettes", "check", name, *each).code for each in options] == [1, 0, 0, 0, 2]


def test_fix_mends_what_it_can_and_reports_the_rest(cli, save):
    save("tapes/settings.json", {"api_key": KEY})
    name = save("tapes/tape.json", whole({"x-api-key": KEY}))
    run = cli("cassettes", "check", "tapes", "--fix")
    assert (run.code, run.out.splitlines()[-1]) == (2, "Removed 1 from 1 file.")
    assert "settings.json was not changed" in run.err
    assert cli("cassettes", "check", name).code == 0
    assert cli("cassettes", "check", save("again.json", whole(*COOKIES)), "--fix").code == 0


def test_files_that_were_passed_over_are_named(cli, save):
    save("tapes/clean.yaml", CASSETTE.format("REDACTED"))
    save("tapes/body.bin", KEY)
    run = cli("cassettes", "check", "tapes")
    assert run.out == "Found no secrets in 1 file.\nNot searched: 1 other file.\n"
    assert "tapes/body.bin" in run.err
    assert cli("cassettes", "check", "tapes/body.bin").code == 1
