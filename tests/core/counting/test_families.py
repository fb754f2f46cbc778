import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests.media import png
from tokenport import Image, InputError, Message, Model, Tool, get_model
from tokenport.adapter import Family, Profile, Tokenizer
from tokenport.catalog.rulebook import load
from tokenport.counting import families
from tokenport.counting.families import find_family, generations, register_family
from tokenport.json_values import without

HISTORY = [Message("user", "abcde"), Message("assistant", "abc")]


class Template(Family):
    name = "template"

    def profile(self, target):
        return Profile(tokenizer=Tokenizer("characters", len), constants={"message": 2})

    def tally_request(self, tally, request):
        if request.tools:
            tally.text("never counted")
            tally.widen(above=50)
            tally.note("template_refused", "it takes no tools")
            return False
        for message in request.messages:
            tally.text(f"<{message.role}>{message.text}")
        return True


class Templated(Model):
    family = Template()


INSTALLED = Template()


def test_a_whole_request_is_the_count_and_its_messages_keep_their_sizes():
    model = Templated("any")
    count = model.count_tokens(HISTORY)
    assert (count, count.low, count.high) == (len("<user>abcde<assistant>abc"),) * 3
    assert count.breakdown == {"system": 0, "tools": 0, "messages": 8, "framing": 17}
    assert [model.count_part(message) for message in HISTORY] == [7, 5]


def test_a_family_that_declines_a_request_gets_the_sum_of_its_parts():
    count = Templated("any", counting=["local"]).count_tokens(HISTORY, tools=[Tool("f")])
    assert (count, count.high - count) == (12 + len('{"name":"f"}'), 50)
    assert [note.code for note in count.notes] == ["template_refused"]


def test_a_registered_family_replaces_the_built_in_one_of_its_name(monkeypatch):
    monkeypatch.setattr(families, "_registered", {})
    family = Template()
    family.name = "gpt"
    register_family(family)
    assert get_model("gpt-4o", counting=["local"]).count_tokens("abcde") == len("<user>abcde")


def test_a_family_is_found_through_its_entry_point(monkeypatch):
    entries = metadata.EntryPoints(
        [metadata.EntryPoint("acme", f"{__name__}:INSTALLED", "tokenport.families")]
    )
    monkeypatch.setattr(metadata, "entry_points", entries.select)
    assert find_family("acme") is INSTALLED


@pytest.mark.parametrize("name", ["acme", "", "..", "gpt.family", "__init__", "open"])
def test_an_unknown_name_finds_nothing(name):
    assert find_family(name) is None


def test_a_class_is_refused_in_place_of_a_family():
    with pytest.raises(InputError, match="instance of Family"):
        register_family(Template)


def test_only_the_family_that_is_used_is_imported():
    code = (
        "import sys; from tokenport.counting.families import find_family; find_family('nova');"
        "print(*(name for name in sys.modules if name.startswith('tokenport.counting.families.')))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {name.split(".")[3] for name in loaded.split()} - {"notations", "generations"} == {"nova"}


def test_a_new_generation_is_one_more_rule_in_a_data_file(monkeypatch):
    rule = {"since": [9, 0], "set": {"nearest": "", "image_limits": [280, 100]}}
    book = load("claude.toml", families.__name__)
    monkeypatch.setitem(book, "rules", [*book["rules"], rule])
    model, image = get_model("claude-invented-9-9", counting=["local"]), Image(png(2000, 2000))
    assert model.count_part(image) == pytest.approx(100, abs=10)
    assert not model.count_tokens("Hi").notes


def notes_of(constants, spreads=(), **methods):
    profile = Profile(tokenizer=Tokenizer("characters", len), constants=constants, spreads=dict(spreads))
    family = type("Acme", (Family,), {"name": "acme", "profile": lambda *_: profile, **methods})()
    model = type("AcmeModel", (Model,), {"family": family})("any", counting=["local"])
    return [note.message for note in model.count_tokens(HISTORY).notes]


def framing(constant):
    return {"tally_framing": lambda _, tally, __: tally.frame(constant)}


@pytest.mark.parametrize(
    ("constants", "rest", "used", "given"),
    [
        ({"messages": 4}, {}, "message", "messages"),
        ({"requset": 4}, {}, "request", "requset"),
        ({"opening": 4}, framing("openning"), "openning", "opening"),
        ({"message": 4}, framing("mesage"), "mesage", "message"),
        ({"message": 4}, {"spreads": {"mesage": 1}}, "message", "mesage"),
    ],
)
def test_a_misspelt_constant_is_noted(constants, rest, used, given):
    assert notes_of(constants, **rest) == [
        f"<family acme> uses the constant {used!r}, but has a figure for {given!r}"
    ]


def test_names_may_be_alike_and_constants_may_be_left_out():
    assert not notes_of({"tool_call": 4, "tool": 1})
    assert not notes_of({"thinking_on": 4, "thinking_off": 1}, {"thinking_on": 1}, **framing("thinking_off"))


def lacking_a_package(*_):
    import acme_tokenizer  # noqa: F401


@pytest.mark.parametrize("place", ["profile", "count", "module"])
def test_a_family_whose_package_is_missing_falls_back_with_a_note(place, monkeypatch):
    entries = metadata.EntryPoints(
        [metadata.EntryPoint("acme", "acme_tokenizer:FAMILY", "tokenport.families")]
    )
    monkeypatch.setattr(metadata, "entry_points", entries.select)
    lazy = Profile(tokenizer=Tokenizer("lazy", lacking_a_package))
    profile = lacking_a_package if place == "profile" else lambda *_: lazy
    family = "acme" if place == "module" else type("Acme", (Family,), {"name": "acme", "profile": profile})()
    kind = type("AcmeModel", (Model,), {"family": family})

    assert kind("any").count_part(HISTORY) == Model("any").count_part(HISTORY)
    for count in (kind("any").count_tokens(HISTORY), kind("any").count_text("abc")):
        assert count.method == "heuristic"
        assert "acme_tokenizer" in {note.code: note.message for note in count.notes}["no_local_counter"]
    with pytest.raises(ImportError, match="acme_tokenizer"):
        kind("any", counting=["local"]).count_tokens(HISTORY)


def test_a_constant_that_is_left_out_on_purpose_is_not():
    assert notes_of({"tools": 4}) == []
    assert notes_of({"image": 9}, tally_framing=lambda _, tally, __: tally.frame("opening")) == []


@pytest.mark.parametrize("name", ["claude", "gemini", "gpt", "gpt-oss", "nova"])
def test_each_constant_in_a_built_in_familys_data_is_named_in_its_code(name):
    data = generations.figures_of(name)
    modules = Path(families.__file__).parent.glob(f"{name.replace('-', '_')}*.py")
    code = "".join(each.read_text() for each in modules)
    written = [*(each for group in data["given"] for each in group["constants"].values()), data["plausible"]]
    patterns = [
        re.sub(r"\{.*?\}", ".+", each)
        for each in re.findall(r'"([a-z_]*(?:\{[^"]*\})?[a-z_]+|[a-z_]+\{[^"]*\})"', code)
    ]
    for constant in {key for each in written for key in each} - {"system"}:  # the base class names that one
        assert any(re.fullmatch(pattern, constant) for pattern in patterns), constant


def test_the_allowances_are_ranges_that_the_code_uses():
    code = "".join(each.read_text() for each in Path(families.__file__).parents[1].rglob("*.py"))
    allowances = without(load("allowances.toml", "tokenport.counting"), "format")
    assert all(low <= tokens <= high for tokens, low, high in allowances.pop("unseen").values())
    assert set(re.findall(r'allow\(tally, "(\w+)"', code)) <= allowances.keys()
    for name, (tokens, low, high, *note) in allowances.items():
        assert f'"{name}"' in code
        assert low <= tokens <= high
        assert len(note) in (0, 2)
