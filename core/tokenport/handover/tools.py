"""Repairs a request's tools, its tool choice and its response schema."""

import operator

from tokenport.catalog import built_in_formats
from tokenport.handover import schemas
from tokenport.handover.base import Handover, T, changed
from tokenport.handover.cache_points import repair_cache_point
from tokenport.handover.content import describe, tool_name, without_foreign_extras
from tokenport.json_values import compact_json
from tokenport.messages import Block, JsonObject, Opaque, Request, Text, Tool, ToolCall, ToolChoice, spelling


def repair_tools(request: Request, handover: Handover) -> Request:
    """Repair each tool, and then the choice among them."""
    tools: list[Tool | Opaque] = []
    names = set()
    for tool in filter(None, (handover.memoized(_repair_tool, given) for given in request.tools)):
        if isinstance(tool, Tool) and tool.name in names:
            handover.note("tool_dropped", f"a second tool named {tool.name!r} was left out")
        else:
            names.add(_name_of(tool))
            tools.append(tool)
    has_settings = request.tool_choice is not None or request.parallel_tool_calls is not None
    if not tools and not (has_settings and handover.has_unlisted_tools(request)):
        if request.tool_choice and request.tool_choice.mode == "required":
            handover.note("tool_choice_changed", "a tool call was required, but there is no tool to call")
        return changed(request, tools=(), tool_choice=None, parallel_tool_calls=None)
    if (most := handover.rules.max_tools) and len(tools) > most:
        handover.note("not_repaired", f"{handover.model_id} takes {most} tools here, and has {len(tools)}")
    if not handover.rules.limits_parallel_calls:
        if request.parallel_tool_calls is False:
            handover.note("tool_choice_changed", f"{handover.format} cannot limit a reply to one tool call")
        request = changed(request, parallel_tool_calls=None)
    return _repair_choice(changed(request, tools=tools), handover)


def _name_of(tool: Tool | Opaque) -> str | None:
    name = tool.name if isinstance(tool, Tool) else tool.data.get("name")
    return name if isinstance(name, str) else None


def _repair_tool(tool: Tool | Opaque, handover: Handover) -> Tool | Opaque | None:
    if isinstance(tool, Opaque):
        is_served = not str(tool.data.get("type")).startswith(handover.rules.unserved_tools)
        if tool.format == handover.format and is_served:
            return repair_cache_point(tool, None, handover)
        handover.note("tool_dropped", f"a built-in tool, {describe(tool)}, was left out")
        return None
    if not handover.rules.tools:
        handover.note("tool_dropped", f"{handover.model_id} takes no tools, so they were left out")
        return None
    parameters = _in_json_schema(tool.parameters, tool, handover)
    tool = changed(tool, name=tool_name(tool.name, handover), parameters=parameters)
    tool = handover.repair_tool(without_foreign_extras(tool, handover))
    tool = _with_repaired_schema(tool, handover)
    if tool.strict and tool.parameters:
        schema = enforceable(tool.parameters, f"the tool {tool.name!r}", handover)
        tool = changed(tool, parameters=schema or tool.parameters, strict=schema is not None)
    return repair_cache_point(tool, None, handover)


def _with_repaired_schema(tool: Tool, handover: Handover) -> Tool:
    if not (schema := tool.parameters):
        return tool
    for name in handover.rules.schema_repairs:
        before, schema = schema, schemas.REPAIRS[name](schema)
        if schema is not before and name == "plain_keys":
            handover.note("parameter_renamed", f"parameters of {tool.name!r} were sent under other names")
        elif schema is not before:
            handover.note("schema_changed", f"the schema of {tool.name!r} was put in a valid form")
    is_object = schema.get("type", "object") == "object" or handover.spelling(tool, "openapi_schema")
    if not (is_object or handover.rules.is_unknown):
        handover.note("not_repaired", f"the parameters of {tool.name!r} must be an object, and are not")
    return changed(tool, parameters=_readable(schema, repr(tool.name), handover))


def with_arguments_renamed(request: Request, handover: Handover) -> Request:
    """Give earlier calls the parameter names that the model is shown, which are those that it wrote."""
    if "plain_keys" not in handover.rules.schema_repairs:
        return request
    functions = (tool for tool in request.tools if isinstance(tool, Tool))
    sent = {tool.name: names for tool in functions if (names := handover.memoized(_sent_names, tool))}
    if not sent:
        return request

    def renamed(block: Block) -> Block:
        if not isinstance(block, ToolCall) or block.arguments.keys().isdisjoint(sent.get(block.name, ())):
            return block
        arguments = {sent[block.name].get(key, key): value for key, value in block.arguments.items()}
        return changed(block, arguments=arguments, raw_arguments=None)

    pairs = ((changed(each, content=list(map(renamed, each.content))), each) for each in request.messages)
    return changed(request, messages=[handover.interned(new, old, "arguments") for new, old in pairs])


def _sent_names(tool: Tool, handover: Handover) -> dict[str, str]:
    """The name under which each of a tool's renamed parameters is sent, by the caller's name for it."""
    return {given: sent for sent, given in schemas.renamed_parameters(tool.parameters).items()}


def _readable(schema: JsonObject, owner: str, handover: Handover) -> JsonObject:
    """The schema without the constraints that the model's server cannot compile."""
    if (readable := schemas.with_unread_described(schema, handover.rules)) is not schema:
        handover.note("schema_changed", f"constraints on {owner} were moved to its descriptions")
    return readable


def with_stubs(settings: Request, handover: Handover) -> Request:
    """Declare each tool that the history needs and the request no longer has."""
    offered = set(map(_name_of, settings.tools))
    if not (missing := [name for name in handover.history.seen["tools"] if name not in offered]):
        return settings
    handover.note("tool_stubbed", "the history names tools that the request lacks, so stubs were sent")
    stubs = (Tool(name, "No longer available. Do not call it.", schemas.NO_PARAMETERS) for name in missing)
    return changed(settings, tools=(*settings.tools, *stubs))


def within_strict_limits(request: Request, handover: Handover) -> Request:
    """A request's strict schemas share a budget. The reply's comes first, then the tools in order."""
    tools, strictness = list(request.tools), {getattr(tool, "strict", None) for tool in request.tools}
    if len(strictness) > 1 and not handover.rules.mixed_strict:  # unless all are strict, none may be
        tools = [handover.memoized(without_strict, t) if isinstance(t, Tool) else t for t in tools]
    elif True in strictness and (limits := handover.rules.strict_limits):
        form = request.response_schema
        # As in `limits`: the tools, their optional parameters and those of a union type.
        used: tuple[int, ...] = (0, *schemas.complexity(form.schema if form and form.schema else {}))
        for index, tool in enumerate(tools):
            if isinstance(tool, Tool) and tool.strict:
                wanted = tuple(map(operator.add, used, (1, *schemas.complexity(tool.parameters or {}))))
                if all(map(operator.le, wanted, limits)):
                    used = wanted
                else:
                    tools[index] = handover.memoized(without_strict, tool)
    return changed(request, tools=tools)


def without_strict(tool: Tool, handover: Handover) -> Tool:
    if tool.strict:
        handover.note("strict_dropped", f"{handover.model_id} cannot enforce the schema of {tool.name!r}")
    return changed(tool, strict=None)


def enforceable(schema: JsonObject, owner: str, handover: Handover) -> JsonObject | None:
    """The schema in the form that the provider can enforce, or `None`. `owner` names it in the notes."""
    mode = handover.rules.strict_mode
    # On OpenAI's formats, a model that cannot enforce a reply's schema may still enforce a tool's.
    can_enforce = handover.rules.enforces_schemas or mode != "anthropic"
    enforced = schemas.strict_form(schema, mode) if can_enforce else None
    if enforced is None:
        handover.note("strict_dropped", f"{handover.model_id} cannot enforce the schema of {owner}")
    elif enforced is not schema:
        handover.note("schema_changed", f"the schema of {owner} was put in the form that can be enforced")
    return enforced


def _repair_choice(request: Request, handover: Handover) -> Request:
    if (asked := request.tool_choice) is None:
        return request
    mode, tools = asked.mode, request.tools
    names = tuple(map(handover.rules.tool_names.spell, asked.names)) if mode != "none" else ()
    missing = [name for name in names if name not in map(_name_of, tools)]
    if missing and not handover.has_unlisted_tools(request):
        handover.note("tool_choice_changed", f"the tool choice named {missing[0]!r}, which is not offered")
        names = tuple(name for name in names if name not in missing)
    if mode == "required" and handover.rules.forces_tools == "never":
        handover.note("tool_choice_changed", f"{handover.model_id} cannot be made to call a tool")
        mode, names = "auto", ()
    if names and not handover.rules.allowed_tools and (mode != "required" or len(names) > 1):
        handover.note("tool_choice_changed", "only the tools that the tool choice names were sent")
        tools, names = tuple(tool for tool in tools if _name_of(tool) in names), ()
    return changed(request, tools=tools, tool_choice=ToolChoice(mode, names))


def _in_json_schema(schema: T, holder: Tool | Request, handover: Handover) -> T:
    """The holder's schema as JSON Schema, if another format's reader found it in the OpenAPI dialect."""
    others = built_in_formats().keys() - {handover.format}
    is_foreign = any(spelling(holder, name, "openapi_schema") for name in others)
    return schemas.rewrite(schema, schemas.from_openapi) if is_foreign else schema


def repair_response_schema(request: Request, handover: Handover) -> Request:
    if (form := request.response_schema) is None:
        return request
    schema = _in_json_schema(form.schema, request, handover)
    if not handover.rules.tools_with_schema and any(isinstance(tool, Tool) for tool in request.tools):
        return ask_for_json(changed(request, response_schema=None), schema, handover)
    form = changed(form, schema=schema and _readable(schema, "the reply", handover))
    return handover.repair_response_schema(changed(request, response_schema=form), form)


def ask_for_json(request: Request, schema: JsonObject | None, handover: Handover) -> Request:
    """Ask in the system prompt for what the provider has no setting for."""
    handover.note("schema_as_text", "the system prompt asks for a reply in JSON")
    shape = "a JSON object" if schema is None else f"JSON that follows this schema: {compact_json(schema)}"
    return changed(request, system=(*request.system, Text(f"Reply with nothing but {shape}")))
