"""Write commands.md and api.md from the docstrings."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import docstring_parser

import radiosift
from radiosift.cli.commands import app

NOTICE = "<!-- Made from docstrings by docs/write_reference.py. Edit those. -->"
COMMANDS = """# Commands

`radiosift COMMAND --help` gives the same. Bad input gets one line that names the cause, and exit
status 1. No command replaces a result without `--overwrite`, and none writes to its input."""
API = """# Python API

The functions are in `radiosift`, and [the tutorial](tutorial.md) shows them at work. Bad input
raises `radiosift.InputError`. Later versions keep what the docs name; the rest may change."""

# What the functions return, and the members of each that are public.
TYPES = {
    "Result": "catalogue components candidates run cube mask source_mask noise_map background wcs "
    "write moment spectrum",
    "NoiseEstimate": "rms background rms_in background_in",
    "Detections": "table mask wcs",
    "Cube": "shape sky spectral unit beam repairs labels levels layers read",
    "api.classify.Classes": "table write write_page",
    "LightCurves": "epochs variability notes failed write",
    "Ranking": "table notes write",
    "survey.merging.Merged": "catalogue components write",
    "survey.matches.Matches": "table write",
    "evaluate.selection.Completeness": "predict flux_at write",
    "evaluate.study.Study": "table write",
    "simulate.Mock": "truth cube write",
    "io.compressing.Compressed": "ratio error worst_error notes",
    "io.extracting.Extracted": "notes",
}


def one_line(text):
    return " ".join((text or "").split()).replace("|", r"\|").replace("``", "`")


def table(heading, rows):
    lines = [f"| {name} | {one_line(text)} |" for name, text in rows]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines]) if lines else ""


def described(thing):
    """Its docstring's prose, and what it says of each parameter or attribute."""
    parsed = docstring_parser.parse(inspect.getdoc(thing) or "", docstring_parser.Style.NUMPYDOC)
    prose = "\n\n".join(filter(None, (parsed.short_description, parsed.long_description)))
    return prose.replace("``", "`"), {each.arg_name: each.description for each in parsed.params}


def signature(function):
    """Without annotations, whose spelling changes with the version of Python."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare)).replace("None, None, None", "None")


def commands(parent=app, words=()):
    for name in parent:
        if not name.startswith("-"):
            if parent[name].default_command:
                yield command_section(" ".join((*words, name)), parent[name])
            yield from commands(parent[name], (*words, name))


def command_section(name, command):
    usage, rows = [f"radiosift {name}"], []
    arguments = command.assemble_argument_collection(
        default_parameter=app.default_parameter, parse_docstring=True
    )
    for each in (each for each in arguments if each.show and not each.children):
        field, text = each.field_info, each.parameter.help
        if options := [f"`{word}`" for word in each.names if word.startswith("-")]:
            if field.default not in (None, False, True, (), field.empty):
                text += f" By default, `{field.default}`."
            rows.append((", ".join(options), text))
        else:
            word = field.name.upper()
            usage.append(f"[{word}...]" if field.kind == field.VAR_POSITIONAL else word)
            rows.append((f"`{word}`", text))
    prose = described(command.default_command)[0]
    return f"## {name}", f"`{' '.join(usage)}`", prose, table("Argument", rows)


def function_section(function):
    name, (prose, parameters) = function.__name__, described(function)
    rows = [(re.sub(r"[\w*]+", r"`\g<0>`", names), text) for names, text in parameters.items()]
    returned = getattr(inspect.signature(function).return_annotation, "__name__", "")
    known = returned in (path.rpartition(".")[2] for path in TYPES)
    link = f", returning a [{returned}](#{returned.lower()}-object)" if known else ""
    return f"## {name}", f"`{name}{signature(function)}`{link}", prose, table("Parameter", rows)


def type_section(path, names):
    kind, rows = resolve_name(f"radiosift.{path}"), []
    attributes = {
        name: text
        for base in kind.__mro__[::-1]
        for group, text in described(base)[1].items()
        for name in group.split(", ")
    }
    for name in names.split():
        member = getattr(kind, name, None)
        prose, parameters = (attributes[name], {}) if name in attributes else described(member)
        prose += "".join(f" `{each}`: {text}" for each, text in parameters.items())
        rows.append((f"`{name}{signature(member) if inspect.isfunction(member) else ''}`", prose))
    return f"## {kind.__name__} object", described(kind)[0], table("Member", rows)


def page(heading, sections):
    parts = (part for section in sections for part in section if part)
    return "\n\n".join([NOTICE, heading, *parts]) + "\n"


def pages():
    public = (getattr(radiosift, name) for name in radiosift.__all__)
    functions = map(function_section, filter(inspect.isfunction, public))
    types = (type_section(*each) for each in TYPES.items())
    return {
        Path(__file__).with_name("commands.md"): page(COMMANDS, commands()),
        Path(__file__).with_name("api.md"): page(API, [*functions, *types]),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
