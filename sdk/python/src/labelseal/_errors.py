"""What a guard raises, and what it asks."""

from dataclasses import dataclass
from typing import Any

from ._label import Label


class GuardError(Exception):
    """The guard could not do its work. No tool was run unchecked, and no result was shown unlabelled."""


@dataclass(frozen=True)
class Cause:
    """A result that stands in the way of a call. `why` is set if its label is TOP."""

    tool: str
    label: Label
    why: str | None


class DeniedError(Exception):
    """The policy stopped a call. Its text is safe to show to a model, and its attributes are for people."""

    def __init__(self, text: str, denial: dict[str, Any]) -> None:
        super().__init__(text, denial)
        self.id: str = denial["id"]
        self.tool: str = denial["tool"]
        self.reason: str = denial["reason"]
        self.explanation: str = denial["explanation"]
        self.review: str | None = denial.get("review")
        """The id under which the call still waits for a person."""
        self.rejected: bool = denial.get("rejected", False)
        """A person has refused this call."""
        self.causes = [Cause(one["tool"], Label.from_json(one["label"]), one.get("why")) for one in denial["causes"]]

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        # Frameworks show a model the repr of an exception.
        return f"{type(self).__name__}({str(self)!r})"


class UnlabeledError(DeniedError):
    """A call was stopped by data that is TOP: its label is missing or forged. That is usually a fault to mend."""


def denial_error(text: str, denial: dict[str, Any]) -> DeniedError:
    return (UnlabeledError if denial["reason"] == "top" else DeniedError)(text, denial)


@dataclass(frozen=True)
class Question:
    """A call that waits for a person. Its text can hold what the model has not read, so keep it from the model."""

    tool: str
    text: str
    repeatable: bool = False
    """The user may answer "yes-for-session"."""
    review: str | None = None
    """The review that an approver must sign. No answer stands in for that."""
