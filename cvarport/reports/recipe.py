"""Writing ``recipe.toml``: every setting of a study, so that running it repeats the study."""

from pathlib import Path

import tomli_w

from cvarport.dependence.settings import DependenceSettings
from cvarport.reports.brief import SIMULATED
from cvarport.reports.registry import COMMANDS
from cvarport.settings import RECIPE_FORMAT, Settings


def setting_values(settings: Settings) -> dict[str, object]:
    """The settings as they would be typed."""
    values = settings.deciding_values()
    for name, value in values.items():
        if isinstance(value, Path):
            values[name] = str(value)
        elif isinstance(value, dict):
            values[name] = [f"{key}={_joined(ends)}" for key, ends in value.items()]
    return values


def _joined(ends: object) -> str:
    return ":".join("" if end is None else str(end) for end in ends) if isinstance(ends, tuple) else str(ends)


def write_recipe(command: str, inputs: dict[str, object], settings: Settings, simulated: bool, path: Path) -> None:
    lines = [f"# {SIMULATED}\n"] if simulated else []
    header = {"format": RECIPE_FORMAT, "command": command, **inputs}
    if isinstance(settings, DependenceSettings) and settings.own_models:
        own = ", ".join(settings.own_models)
        header["own_models"] = settings.own_models
        lines.append(
            f"# This recipe cannot repeat the study, which used your own models ({own}).\n"
            f"# To run built-in ones on the same data: cvarport {command} PATH/TO/recipe.toml --models NAME ...\n"
        )
    else:
        lines.append(
            f"# Repeat this study, offline and from any folder, with: cvarport {command} PATH/TO/recipe.toml\n"
        )
    lines.append(tomli_w.dumps(header))
    meanings = COMMANDS[command].guide.describe(type(settings))
    for name, value in setting_values(settings).items():
        if name in inputs:  # the folder has its own copy
            continue
        # A setting with no effect here is still written, for another command that runs this recipe.
        if value is not None:
            lines.append(tomli_w.dumps({name: value}))
        elif name in meanings:
            lines.append(f"# {name}: {meanings[name]}\n")
    path.write_text("".join(lines), encoding="utf-8")
