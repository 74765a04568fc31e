"""Writing ``recipe.toml``: every setting of a study, so that running it repeats the study."""

from pathlib import Path

import tomli_w

from cvarport.dependence.settings import DependenceSettings
from cvarport.reports.brief import SIMULATED
from cvarport.reports.registry import COMMANDS
from cvarport.settings import RECIPE_FORMAT
from cvarport.studies.study import Study


def own_parts(study: Study) -> dict[str, list[str]]:
    """The names of what was given as Python objects, which no recipe can hold, by their kind."""
    settings = study.settings
    parts = {
        "models": settings.own_models if isinstance(settings, DependenceSettings) else [],
        "objectives": list(study.given.objectives),
        "strategies": list(study.given.own_strategies),
    }
    return {kind: names for kind, names in parts.items() if names}


def own_phrase(study: Study) -> str:
    """As in "your own models (mine)": what a recipe cannot repeat. Empty if it repeats the whole study."""
    return " and ".join(f"your own {kind} ({', '.join(names)})" for kind, names in own_parts(study).items())


def _opening(study: Study) -> list[str]:
    command = f"cvarport {study.command} PATH/TO/recipe.toml"
    parts = own_parts(study)
    if not parts:
        return [f"Repeat this study, offline and from any folder, with: {command}"]
    models = " --models NAME ..." if "models" in parts else ""
    return [
        f"This recipe cannot repeat the study, which used {own_phrase(study)}.",
        f"To run built-in ones on the same data: {command}{models}",
    ]


def write_recipe(study: Study, inputs: dict[str, object], path: Path) -> None:
    """Save the study's settings. `inputs` are those that point to the copies of its data in the folder."""
    settings = study.settings
    comments = _opening(study)
    if study.prices.simulated:
        comments.insert(0, SIMULATED)
    # A name of the user's must not end the comment.
    lines = [f"# {' '.join(comment.split())}\n" for comment in comments]
    python_objects = {f"own_{kind}": names for kind, names in own_parts(study).items()}
    lines.append(tomli_w.dumps({"format": RECIPE_FORMAT, "command": study.command, **inputs, **python_objects}))
    meanings = COMMANDS[study.command].guide.describe(type(settings))
    for name, value in settings.as_typed().items():
        if name in inputs:  # the folder has its own copy
            continue
        # A setting with no effect here is still written, for another command that runs this recipe.
        if value is not None:
            lines.append(tomli_w.dumps({name: value}))
        elif name in meanings:
            lines.append(f"# {name}: {meanings[name]}\n")
    path.write_text("".join(lines), encoding="utf-8")
