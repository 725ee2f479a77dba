"""The exceptions that Python has none of its own for."""

from typing import Any

from ._results import Report


class ConvergenceError(RuntimeError):
    """A solve missed its tolerance. `solution` is the best that it found, and `report` has its residuals and trace."""

    __module__ = "quarkstream"

    def __init__(self, message: str, solution: Any, report: Report) -> None:
        super().__init__(message)
        self.solution = solution
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        # Quarks cannot leave their process, and a worker's exception has to.
        solution = self.solution.array() if hasattr(self.solution, "array") else self.solution
        return type(self), (str(self), solution, self.report)


class FileFormatError(OSError):
    """A file is damaged, or does not hold what was asked for."""

    __module__ = "quarkstream"


class GpuError(RuntimeError):
    """A GPU is missing, cannot be used, or has failed."""

    __module__ = "quarkstream"
