"""What a model on a host accepts, in a format.

`rules_of` answers with one `Rules`. It lays these over each other, and the later wins:

1. the format's defaults: its folder's `defaults.toml`, or the `FormatRules` of your own format or dialect
2. the model's `Traits`
3. each rule in `data/rules.toml` that holds for the model, its host and the format
4. the kinds of file that `data/modalities.json` says the model lacks
5. what the provider itself has reported about the model

`caps_of` gives the limits on a request's bytes, images and pages, from `data/caps.toml`.
"""

import re
import string
import zlib
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from tokenport.catalog.rulebook import CATALOG, RuleBook, format_tables, load, with_tuples
from tokenport.errors import check_choice, check_items
from tokenport.messages import Media, ModelInfo, Target, blocks, set_fields

_SETTINGS = ("tool_choice", "parallel_tool_calls", "response_schema", "thinking", "max_output_tokens")
_FROM_TRAITS = "thinking reasoning_bound_to_prefix signed_tool_calls media_in_tool_results cache_points"


@dataclass(frozen=True)
class Alphabet:
    """What a format allows in a tool's name or a call's id.

    Attributes:
        characters: The inside of a regular expression's character class, such as `a-z0-9_`.
        length: The most characters.
        first: The class of the first character, if it is narrower.
        shortest: The fewest characters.
    """

    characters: str
    length: int
    first: str | None = None
    shortest: int = 1

    def allows(self, text: str) -> bool:
        """Return whether the text may be sent as it is."""
        pattern = f"[{self.first or self.characters}][{self.characters}]*"
        return self.shortest <= len(text) <= self.length and re.fullmatch(pattern, text) is not None

    def spell(self, text: str) -> str:
        """Return the text if it is allowed, or else the nearest that is, made distinct by a checksum."""
        if self.allows(text):
            return text
        stem = re.sub("[^a-zA-Z0-9_-]", "_", text)
        if not self.allows(stem[:1]):
            stem = f"_{stem}" if self.allows("_") else f"t{stem}"
        data = text.encode(errors="surrogatepass")
        if self.allows(nearest := f"{stem[: self.length - 9]}_{zlib.crc32(data):08x}"):
            return nearest
        # The alphabet is too narrow or too short to keep any of the original.
        import hashlib

        first, other = (
            re.findall(f"[{each}]", string.ascii_letters + string.digits)
            for each in (self.first or self.characters, self.characters)
        )
        head, *rest = hashlib.shake_128(data).digest(min(self.length, max(self.shortest, 16)))
        return str(first[head % len(first)]) + "".join(other[byte % len(other)] for byte in rest)


@dataclass(frozen=True, kw_only=True)
class FormatRules:
    """What a format demands of every request. The hand-over repairs a request to suit, with a note."""

    tools: bool = True
    """It has tools. Without them, calls and results are sent as text."""
    tool_names: Alphabet = Alphabet(r"\s\S", 1024)
    """What a tool's name may hold."""
    call_ids: Alphabet | None = None
    """What a call's id may hold. `None` if calls need no id, and any will do."""
    arguments_are_text: bool = False
    """A call's arguments are sent as text, so they need not be a JSON object."""
    json_in_results: bool = False
    """A result may hold JSON as it is, and not only as text."""
    results_stand_alone: bool = False
    """Results share no message with other content."""
    media: tuple[type[Media], ...] = (Media,)
    """The kinds of file that it takes, such as `(Image,)`."""
    media_in_results: bool = True
    """A tool's result may hold files. Otherwise they follow it."""
    roles_alternate: bool = False
    """No two messages in a row have the same role."""
    user_comes_first: bool = False
    """The first message is the user's, unless the model's traits say otherwise."""
    system_messages: Literal["anywhere", "start", "by_model", "never"] = "anywhere"
    """Where a system message may come, besides the system prompt. `by_model` leaves it to the traits."""
    temperature: str | None = None
    """Where the body holds the temperature, such as `options.temperature`. Another format's is put at this
    path in the request's `extras` for this format."""
    top_p: str | None = None
    """The same for `top_p`."""
    stop: str | None = None
    """The same for the list of stop sequences."""
    max_temperature: float = 2
    """A higher temperature from another format is left out."""
    max_stop_sequences: int = 4
    """A longer list from another format is left out."""
    omits: tuple[str, ...] = ()
    """The settings that it has no field for, out of `tool_choice`, `parallel_tool_calls`, `response_schema`,
    `thinking` and `max_output_tokens`. A schema is asked for in the system prompt; the rest are left out."""

    def __post_init__(self) -> None:
        set_fields(self, media=tuple(self.media), omits=check_items(self.omits, (str,), "FormatRules.omits"))
        for name in self.omits:
            check_choice(name, _SETTINGS, "FormatRules.omits")


class FileRules(NamedTuple):
    """What a format takes of one kind of file, which may always be given whole."""

    kind: type[Media] = Media
    urls: str = ""
    """A pattern for the start of the addresses that it reaches."""
    file_ids: bool = True
    labels: tuple[str, ...] = ("name", "detail")
    """Which of the block's `name` and `detail` it has a field for."""
    formats: tuple[str, ...] = ()
    """The extensions, for a format whose `repair_media` first has to tell a file's true type."""
    in_results: bool = True


@dataclass(frozen=True, kw_only=True)
class Rules(FormatRules):
    """All that one model demands of a request, in one format on one host. The defaults are lenient."""

    lenient: bool = False
    """What the model refuses depends on its server, as with most open models."""
    is_unknown: bool = False
    """The model is `lenient` or not in the catalog, so what the caller asked for is the best guess."""

    extends: str | None = None
    """An older format for the same models. Its defaults and its rules hold for this one too, and the two
    carry the same reasoning and reach the same uploaded files."""
    unmeasured: float = 0
    """For a format of which no real traffic has been measured: the share by which each count may be off."""

    # Thinking

    thinking: Literal["none", "budget", "adaptive", "effort"] | None = None
    """How thinking is asked for, as in `Traits`."""
    efforts: tuple[str, ...] = ("low", "medium", "high")
    """The levels of thinking that it takes, the lowest first."""
    only_efforts: bool = False
    """It is known to refuse other levels, though little else may be known of it."""
    thinking_off: Literal["disabled", "between_tools", "lowest", "least_budget"] = "disabled"
    """What to send for no thinking: the usual switch, Claude's other one, or the lowest level or budget."""
    budget_range: tuple[int, int | None] = (1024, None)
    """The least and the most thinking budget."""
    takes_budget: bool = True
    """A model that thinks adaptively, or by a level, takes a budget as well."""
    takes_effort: bool = True
    """It takes Claude's `output_config.effort`, or in OpenAI's formats, a level at all."""
    top_efforts_need_thinking: bool = False
    """With thinking off it refuses an effort above `high`."""
    thinks_by_default: bool = True
    """A reasoning model thinks when the request has no setting."""
    thinking_field: str | None = None
    """Where Converse or Chat takes the setting: `thinking`, `enable_thinking`, `reasoning`, `reasoningConfig`
    or `reasoning_effort`. `None` leaves it where the caller put it."""
    thinks_once_per_turn: bool = False
    """With a budget it thinks in a turn's first step only, and stops if that step's reasoning is gone."""
    rounds_reasoning_usage: bool = False
    """The reasoning tokens that it reports are rounded."""

    # Reasoning that is sent back

    shares_reasoning_with: tuple[str, ...] = ()
    """The formats that carry the same model's reasoning in the same form."""
    past_reasoning_optional: bool = False
    """The reasoning of a finished turn may be left out, and the turn's calls stay."""
    may_end_with_reasoning: bool = False
    """It takes a message whose last block is reasoning."""
    reasoning_bound_to_prefix: bool = False
    """It refuses its reasoning once anything before it has changed."""
    signed_tool_calls: bool = False
    """Each step's first call in the current turn needs a signature."""
    unsigned_reasoning: bool = True
    """It takes reasoning back as plain text, with no signature."""
    reasoning_field: Literal["reasoning", "reasoning_content", "content"] | None = None
    """The one field of a Chat message that it takes reasoning in. `None` for wherever it came."""
    reasoning_on_calls: bool = False
    """While it thinks, each message with calls needs that field, if only an empty one."""
    reasoning_bound_to_platform: bool = False
    """It refuses the signatures that the same model made on another platform."""
    reasoning_stays_apart: bool = False
    """It refuses two of its reasoning blocks once the empty text between them is gone, and empty text too."""
    signs_chat_calls: bool = False
    """On Chat, a call carries Gemini's signature in `extra_content`."""
    think_tags: bool = True
    """It may think inside `<think>` tags, which its chat template cuts from earlier turns."""

    # The output limit

    min_output_tokens: int = 1
    reply_tokens: int = 0
    """Where a request must or should carry an output limit and has none: the room that a usual reply needs,
    besides thinking. At least this is sent, and a fit keeps it free. 0 if the provider's default will do."""
    default_output_limit: Literal["model"] | int = 0
    """A higher limit to send in its place, where that does no harm. `model` is the model's own."""

    # Other settings

    sampling: Literal["always", "never", "without_thinking", "below_high_effort"] = "always"
    """When it takes a temperature and `top_p`."""
    sampling_fields: tuple[str, ...] = ()
    """The paths of the settings that it refuses whenever it refuses those two."""
    takes_default_sampling: bool = False
    """Even then it takes their default values."""
    temperature_with_top_p: bool = True
    blank_stop_sequences: bool = True
    max_completion_tokens: bool = False
    """On Chat it refuses `max_tokens`, the older name of the output limit."""
    refused_fields: tuple[str, ...] = ()
    """Paths in the body that it refuses, or with `=value`, refuses where they hold that value."""
    message_fields: tuple[str, ...] | None = None
    """The only fields, beyond those that we model, that it takes on a message, a text or a call."""
    api_version: str | None = None
    """The `anthropic_version` that it needs, where it refuses the SDK's default."""

    # Tools and schemas

    forces_tools: Literal["always", "never", "without_thinking"] = "always"
    """When it can be made to call a tool."""
    forbids_tools: bool = False
    """On Converse, which has no such choice, it takes Claude's own tool choice `none`."""
    allowed_tools: bool = True
    """A tool choice may name several tools."""
    limits_parallel_calls: bool = True
    """A reply can be limited to one call."""
    max_tools: int | None = None
    tools_with_thinking: bool = True
    tools_with_schema: bool = True
    """It takes tools and a response schema in one request."""
    mixed_tools_flag: bool = False
    """Built-in tools beside functions need Gemini's `includeServerSideToolInvocations`."""
    unserved_tools: tuple[str, ...] = ()
    """How the types start of the format's built-in tools that the platform lacks."""
    schema_repairs: tuple[str, ...] = ()
    """What a tool's schema needs, by the names in `handover/schemas.py`."""
    unread_keywords: tuple[str, ...] = ()
    """The keywords that it refuses in a schema. They move into the description, as do the next two."""
    unread_patterns: tuple[str, ...] = ()
    """Regular expressions that find what it cannot compile in a schema's `pattern`."""
    max_repeats: float = float("inf")
    """The highest bound that it takes on the length of a string or an array."""
    enforces_schemas: bool = True
    mixed_strict: bool = True
    """It takes strict tools beside others."""
    strict_mode: Literal["closed", "openai", "anthropic", "as_given"] | None = None
    """What a strict schema needs: closed objects, all that OpenAI or Claude asks, or nothing. `None` if the
    format has no strict mode."""
    strict_limits: tuple[int, int, int] | None = None
    """The most strict tools, optional parameters and parameters of a union type in one request."""

    # The history

    joins_messages: bool = False
    """The provider reads a run of messages of one role as one."""
    calls_come_last: bool = True
    """In a message, text may not follow a call."""
    results_are_named: bool = True
    """A result carries the name of its call's tool."""
    results_in_call_order: bool = False
    call_id_stem: str = ""
    """If it has one, each call's id must be this and a number. `{name}` stands for the tool's name."""
    needs_prompt: bool = False
    """It refuses a history with no message from the user but tool results."""
    calls_follow_user: bool = False
    """A message with calls may not follow another of the assistant's that has none."""
    system_prompt: bool = True
    developer_role: bool = True
    text_parts: bool = True
    """On Chat it takes a list of texts from the system, the assistant or a tool, and not only one string."""
    blank_text: Literal["any", "own", "own_beside_more"] = "any"
    """Which blank text is sent: all, what was read from this format and so may have been accepted there, or
    of that, only white space beside other content."""
    empty_assistant_text: Literal["always", "beside_calls", "never"] = "always"
    """When it takes empty text in an assistant's message, in a format that allows it."""
    prefill: Literal["plain", "prefix", "never"] = "plain"
    """How it goes on with its own last message: unasked, with Mistral's `prefix` field, or not at all."""
    user_after_results: bool = True
    """The user may speak straight after a tool's result."""
    checks_items: bool = False
    """On Responses it takes only items such as OpenAI writes: see `formats/openai/repairs.py`."""
    any_arguments: bool = False
    """In a format where a call's arguments are text, it takes text that is no JSON object."""
    result_status: bool = True
    """On Converse it takes a result's `status`."""
    empty_results: bool = True
    media_in_errors: bool = True
    """A failed result may hold files."""

    # Cache points

    cache_points: bool = False
    """The model takes explicit cache points, where that depends on the model, as on Converse."""
    max_cache_points: int | None = None
    """`None` where the provider caches the prompt unasked, and a request's own cache point is not sent."""
    cache_points_on_tools: bool = True
    cache_points_after: Literal["anything", "text", "no_text_document"] = "anything"
    """What a cache point in a message may follow. A text document is any but a PDF."""
    cache_ttls: tuple[str, ...] = ()
    """The lifetimes that a cache point may state."""
    automatic_cache: bool = False
    """The provider puts a request's own cache point at the end of the prompt itself."""
    cache_breakpoints: bool = False
    """It takes cache points in OpenAI's formats."""

    # Files, by extension. `None` stands for whatever the format takes.

    files: tuple[FileRules, ...] = (FileRules(),)
    """The kinds that the format takes. The first that a block is an instance of holds for it."""
    file_roles: tuple[str, ...] = ("user", "assistant", "system")
    """Whose messages may hold files."""
    image_formats: tuple[str, ...] | None = None
    audio_formats: tuple[str, ...] | None = None
    video_formats: tuple[str, ...] | None = None
    document_formats: tuple[str, ...] | None = None
    unread_formats: tuple[str, ...] = ()
    extracts_pdfs: bool = False
    """The host turns a PDF into text, so even a model that takes no images can read it."""
    media_in_tool_results: bool = False
    """The model is known to read files in a result. `media_in_results` says if the format holds them."""
    result_formats: tuple[str, ...] | None = None
    """Those that a tool's result may hold."""
    bare_audio: bool = False
    """On Chat it takes audio as a string of base64, with no format."""
    file_sources: tuple[Literal["url", "file_id"], ...] = ("url", "file_id")
    """How a file may be given, other than whole."""
    shares_files_with: tuple[str, ...] = ()
    """The formats that reach the same uploaded files."""
    upload_urls: tuple[str, ...] = ()
    """How the addresses of uploaded files start."""

    # The format's own fields, as paths in its extras. With `=value`, a path counts only with that value.

    notable_fields: tuple[str, ...] = ()
    """The names of those whose loss changes what the model is given or may answer, and so gets a note."""
    field_groups: tuple[str, ...] = ()
    """The objects in a body that hold such fields."""
    interim_results: tuple[str, ...] = ()
    """Those by which a tool's result says that more results of the same call may come."""
    stored_history: tuple[str, ...] = ()
    """Those by which a request goes on from turns that the provider holds."""
    stored_content: tuple[str, ...] = ()
    """Those that stand for other content that the provider adds to the prompt."""

    def of_file(self, media: Media) -> FileRules | None:
        return next((each for each in self.files if isinstance(media, each.kind)), None)


_RULES: RuleBook[dict[str, Any]] = RuleBook(dict, CATALOG, "rules.toml")
_CAPS: RuleBook[dict[str, Any]] = RuleBook(dict, CATALOG, "caps.toml")
caps_of = _CAPS.of


def rules_of(target: Target, format: str | None = None, given: FormatRules | None = None) -> Rules:
    """What the target accepts.

    Args:
        target: The model, its host and its format.
        format: A format to use in place of the target's. An outsider's format may hand its target on to the
            built-in format that it extends.
        given: The format's own demands, in place of those in the data.
    """
    return _resolve(target.info, target.platform, format or target.format, given)


@lru_cache(maxsize=1024)  # building one takes 70 µs, as long as all else in preparing a short request
def _resolve(info: ModelInfo, platform: str, format: str, given: FormatRules | None) -> Rules:
    traits = info.traits
    values = vars(built_in_formats().get(format, Rules())) | (vars(given) if given else {})
    values |= {name: getattr(traits, name) for name in _FROM_TRAITS.split()}
    for each in filter(None, (values["extends"], format)):
        values |= _RULES.apply(info, platform, each)
    lacking = load("modalities.json")["lacking"].get(info.id.rpartition("/")[2].lower(), ())
    values |= {f"{kind}_formats": () for kind in lacking}
    if values["image_formats"] == () and not values["extracts_pdfs"]:
        values["unread_formats"] += ("pdf",)

    values["is_unknown"] = values["lenient"] or (info.family is None and info.limits is None)
    values["user_comes_first"] &= not traits.may_start_with_assistant
    if values["system_messages"] == "by_model" and not traits.system_messages:
        values["system_messages"] = "never"
    if not traits.forced_tool_choice:
        values["forces_tools"] = "never"
    if not traits.may_end_with_assistant:
        values["prefill"] = "never"

    # Only a provider's own report sets these three traits.
    if (types := traits.thinking_types) is not None:
        switches = (each for each in ("disabled", "between_tools") if each in types)
        values |= {"takes_budget": "enabled" in types, "thinking_off": next(switches, "lowest")}
    if traits.efforts is not None:
        values |= {"takes_effort": bool(traits.efforts), "efforts": traits.efforts or Rules.efforts}
    if traits.enforces_schemas is not None:
        values["enforces_schemas"] = traits.enforces_schemas
    return _from_data(values)


@cache  # it takes 0.2 ms, and each block with extras asks for it
def built_in_formats() -> dict[str, Rules]:
    """Each built-in format's defaults, by its name."""
    tables = format_tables("defaults.toml")
    inherited = {name: tables.get(table.get("extends"), {}) | table for name, table in tables.items()}
    return {name: _from_data(with_tuples(table)) for name, table in inherited.items()}


def format_rules(format: str) -> FormatRules:
    """The part of a built-in format's defaults that `Format.rules` shows, and that a dialect may change."""
    defaults = built_in_formats()[format]
    return FormatRules(**{name: getattr(defaults, name) for name in FormatRules.__dataclass_fields__})


def _from_data(values: dict[str, Any]) -> Rules:
    # The data lists refused fields in groups, under any key that starts with `refused_`, and these add up.
    refused = [values.pop(key) for key in list(values) if key.startswith("refused_")]
    for key in ("tool_names", "call_ids"):
        if isinstance(values.get(key), tuple):
            values[key] = Alphabet(*values[key])
    if isinstance(files := values.get("files"), dict):  # by the name of a block's class
        values["files"] = tuple(FileRules(vars(blocks)[kind], **with_tuples(files[kind])) for kind in files)
    return Rules(**values, refused_fields=sum(refused, ()))
