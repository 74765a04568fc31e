"""Write ``reference/python.md`` from the docstrings of the public names: python docs/make_reference.py"""

import ast
import inspect
import re
from pathlib import Path

import cvarport
from cvarport.risk.model import Risk
from cvarport.settings import Settings

PAGE = Path(__file__).parent / "reference/python.md"
OPENING = """# Python reference

Built from the docstrings by `python docs/make_reference.py`. [The Python API](api.md) shows how the parts fit together.
The examples follow `import cvarport`, and read the simulated files in the project's `data/` folder.
"""


def public_methods(owner):
    """The methods that are meant for users: those documented in full."""
    members = {
        name: getattr(owner, name)
        for part in owner.__mro__[:2]
        if part in (owner, Risk)
        for name in vars(part)
        if not name.startswith("_")
    }
    return {
        name: member
        for name, member in members.items()
        if callable(member)
        and member.__module__.startswith("cvarport")
        and "Returns\n---" in (inspect.getdoc(member) or "")
    }


def parameters(function):
    return [one for name, one in inspect.signature(function).parameters.items() if name != "self"]


def signature(name, function):
    return name + str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters(function)]))


def as_markdown(docstring):
    prose, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    blocks = [prose]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        items = "\n".join(map(_item, re.split(r"\n(?=\S)", body.strip())))
        blocks += [f"*{title}*", f"```pycon\n{body.strip()}\n```" if title == "Examples" else items]
    return "\n\n".join(blocks)


def _item(entry):
    head, _, description = entry.partition("\n")
    name, _, kind = head.partition(" : ")
    return (
        f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {' '.join(description.split())}" if description else "")
    )


def _fields(settings):
    rows = [
        f"| `{name}` | `{field.default!r}` | {field.description} |" for name, field in settings.model_fields.items()
    ]
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows])


def skfolio_docstrings():
    """From the source, so that the page is the same without that extra."""
    module = ast.parse(Path(cvarport.__file__).with_name("skfolio.py").read_text(encoding="utf-8"))
    return {f"skfolio.{node.name}": ast.get_docstring(node) for node in module.body if isinstance(node, ast.ClassDef)}


def reference():
    blocks = [OPENING.strip()]
    for name in sorted(cvarport.__all__, key=str.lower):
        public = getattr(cvarport, name)
        blocks.append(f"## {name}")
        if inspect.isfunction(public):
            blocks.append(f"`{signature(name, public)}`")
        blocks.append(as_markdown(inspect.getdoc(public)))
        if inspect.isclass(public) and issubclass(public, Settings):
            blocks.append(_fields(public))
        elif inspect.isclass(public):
            for method, function in public_methods(public).items():
                blocks += [f"### `{signature(f'{name}.{method}', function)}`", as_markdown(inspect.getdoc(function))]
    for name, docstring in skfolio_docstrings().items():
        blocks += [f"## {name}", as_markdown(docstring)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
