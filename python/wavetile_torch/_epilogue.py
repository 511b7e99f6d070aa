"""A user's C++ expression as a functor. It is the only text of theirs that a compiler sees."""

import re

_NOT_IN_AN_EXPRESSION = re.compile(r"""[;{}#\\"'`]|//|/\*|<%|%>|%:|[^\s -~]""")

_FUNCTOR = """\
struct Expression {{
  WAVETILE_HOST_DEVICE {number} operator()({parameters}) const {{
#line 1 "epilogue"
    return ({expression});
  }}
}};
"""


def functor_for(expression: str, addends: int, number: str) -> str:
    """Defines `Expression`. The checks catch slips early, and do not make foreign code safe."""
    depth = 0
    for letter in expression:
        depth += (letter == "(") - (letter == ")")
        if depth < 0:
            break
    if depth != 0 or not expression.strip() or _NOT_IN_AN_EXPRESSION.search(expression):
        raise ValueError(f"epilogue must be one C++ expression, but is {expression!r}")
    names = ["acc", *(f"d{number}" for number in range(addends))]
    for name in re.findall(r"\bd\d+\b", expression):
        if name not in names:
            raise ValueError(f"epilogue uses {name}, but is given only {', '.join(names)}")
    parameters = ", ".join(f"[[maybe_unused]] {number} {name}" for name in names)
    return _FUNCTOR.format(number=number, parameters=parameters, expression=expression)
