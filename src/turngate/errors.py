"""What turngate raises. A model's mistake is a result instead, never an exception."""


class TurngateError(Exception):
    """Base of everything that turngate raises."""


class ConfigError(TurngateError, ValueError):
    """An option, or a configuration, rules or hooks file, is wrong."""


class SandboxError(TurngateError):
    """The sandbox could not be built or was lost, so the action did not run or did not finish."""


class InputError(TurngateError):
    """Raised by a tool for bad input from a model. The gate turns it into a `failed` result."""


def choose_from(what: str, given: object, names: list[str] | tuple[str, ...]) -> str:
    """Word an unknown name with the nearest right one, or else with all of them."""
    import difflib

    nearest = difflib.get_close_matches(str(given), names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return f"unknown {what} {given!r}; {hint}"
