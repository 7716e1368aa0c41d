"""Write presentation MathML as TeX."""

import re

from selectolax.lexbor import LexborNode

from crawler_project.extract.markdown.editing import elements_in, words_of
from crawler_project.extract.visibility import name_set

# Below this depth, a formula's symbols are kept without their layout.
MAX_DEPTH = 40

_TOKENS = ("mi", "mn", "mo", "ms", "mtext")
_UNSEEN = ("annotation", "annotation-xml", "mphantom", "none", "mprescripts")
_SCRIPTS = {
    "msub": "_",
    "msup": "^",
    "msubsup": "_^",
    "munder": "_",
    "mover": "^",
    "munderover": "_^",
}
_ACCENTS = {
    "^": "hat",
    "\u02c6": "hat",
    "¯": "bar",
    "‾": "bar",
    "→": "vec",
    "\u20d7": "vec",
    "~": "tilde",
    "˙": "dot",
}
_FUNCTIONS = name_set("sin cos tan cot sinh cosh tanh log ln exp lim max min det gcd")
_SPECIAL = re.compile(r"[{}%#&$_]")
# Function application, and the invisible times, comma and plus.
_INVISIBLE = dict.fromkeys(range(0x2061, 0x2065))


def to_tex(node: LexborNode, depth: int = 0) -> str:
    tag, children = node.tag, elements_in(node)
    if tag in _UNSEEN:
        return ""
    if tag in _TOKENS or not children or depth > MAX_DEPTH:
        return _token(node)
    parts = [to_tex(child, depth + 1) for child in children]
    if tag == "mover" and len(parts) == 2 and parts[1] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1]]}{{{parts[0]}}}"
    if tag in _SCRIPTS:
        base = parts[0] if children[0].tag in _TOKENS or parts[0].endswith(")") else None
        scripts = zip(_SCRIPTS[tag], parts[1:], strict=False)
        return (base or _group(parts[0])) + "".join(mark + _group(each) for mark, each in scripts)
    return _layout(node, parts)


def _layout(node: LexborNode, parts: list[str]) -> str:
    match node.tag, parts:
        case "mfrac", [above, below]:
            return f"\\frac{{{above}}}{{{below}}}"
        case "mroot", [base, index]:
            return f"\\sqrt[{index}]{{{base}}}"
        case "msqrt", _:
            return f"\\sqrt{{{''.join(parts)}}}"
        case "mfenced", _:
            attrs = node.attrs
            return attrs.sget("open", "(") + ",".join(parts) + attrs.sget("close", ")")
        case "mtable", _:
            return "\\begin{matrix}" + " \\\\ ".join(parts) + "\\end{matrix}"
        case (("mtr" | "mlabeledtr"), _):
            return " & ".join(parts)
    return "".join(parts)


def _token(node: LexborNode) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", words_of(node).translate(_INVISIBLE))
    if text in _FUNCTIONS:
        return f"\\{text} "
    return f"\\text{{{text}}}" if text and node.tag == "mtext" else text


def _group(tex: str) -> str:
    return tex if len(tex) == 1 else f"{{{tex}}}"
