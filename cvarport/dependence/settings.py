"""Which dependence models to fit, and how."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_serializer

from cvarport.dependence.choices import OwnModel, read_models, title_of
from cvarport.dependence.registry import DEFAULT_MODELS, MODELS
from cvarport.graphs.settings import GraphSettings


class DependenceSettings(GraphSettings):
    """How stocks move together"""

    # Each item is a ModelChoice, which `read_models` has checked.
    models: Annotated[tuple[Any, ...], BeforeValidator(read_models)] = Field(
        default=DEFAULT_MODELS, min_length=1, description=f"any of {', '.join(MODELS)}"
    )

    lasso: Literal["factor", "plain"] = Field(
        default="factor",
        description="factor shrinks only what the factors leave; plain, the paper's, shrinks all and understates risk",
    )

    @property
    def model_names(self) -> list[str]:
        return [str(choice) for choice in self.models]

    @property
    def titles(self) -> dict[str, str]:
        return {str(choice): title_of(choice) for choice in self.models}

    @property
    def own_models(self) -> list[str]:
        """The names of the models that were passed as objects."""
        return [choice.name for choice in self.models if isinstance(choice, OwnModel)]

    @field_serializer("models")
    def _by_name(self, models: tuple[Any, ...]) -> tuple[str, ...]:
        return tuple(self.model_names)
