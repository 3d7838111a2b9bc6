"""Reads YAML so that what looks like a name stays text, and a mistake is named by its line."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from pipeline.errors import ConfigError
from pipeline.events.conditions import BOUNDS

_FLOAT = "tag:yaml.org,2002:float"
# Under these options a value may be a name, though not under a bound within them.
_NAMING = frozenset(("where", "fields", "categories", "control", "pinned"))


class _Constructor(SafeConstructor):
    """YAML 1.2 already has `NO` as text, `1e-3` as a number, and no repeated keys."""

    def construct_document(self, node: Node) -> Any:
        _refuse_padded_names(node, False, set())
        return super().construct_document(node)

    def text(self, node: ScalarNode) -> str:
        # JSON is YAML, and it writes an emoji as two escapes.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def whole_number(self, node: ScalarNode) -> Any:
        is_code = re.match(r"0\w", node.value)  # 007, 0x1F
        return node.value if is_code else self.construct_yaml_int(node)


for _tag, _construct in {
    "str": _Constructor.text,
    "timestamp": _Constructor.text,
    "value": _Constructor.text,
    "int": _Constructor.whole_number,
}.items():
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _construct)


def read_yaml(path: Path) -> object:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    data = path.read_bytes()
    # Pasted from a web page, this looks right but makes the option and its value one word.
    if pasted := re.search(rb"(?m)^[ \w.-]*:?\xc2\xa0", data):
        line = data.count(b"\n", 0, pasted.start()) + 1
        raise ConfigError(f"{path}, line {line}: a no-break space stands where YAML needs a space")
    try:
        return yaml.load(data)
    except MarkedYAMLError as error:
        raise ConfigError(f"{path}, line {error.problem_mark.line + 1}: {_cause(error)}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"{path}: not YAML in UTF-8: {str(error).splitlines()[0]}") from None


def _refuse_padded_names(node: Node, is_name: bool, seen: set[tuple[Node, bool]]) -> None:
    """Read as a number, the version 1.10 would silently match 1.1."""
    if (node, is_name) in seen:
        return
    seen.add((node, is_name))
    if isinstance(node, MappingNode):
        for key, value in node.value:
            names = (is_name or str(key.value) in _NAMING) and str(key.value) not in BOUNDS
            _refuse_padded_names(value, names, seen)
    elif isinstance(node, SequenceNode):
        for item in node.value:
            _refuse_padded_names(item, is_name, seen)
    elif is_name and node.tag == _FLOAT and re.fullmatch(r"\d+\.\d+0", node.value):
        choice = f'write "{node.value}" for the name, or {float(node.value)} for the number'
        raise ConstructorError(None, None, f"{node.value} is ambiguous; {choice}", node.start_mark)


def _cause(error: MarkedYAMLError) -> str:
    if repeated := re.match(r'found duplicate key (".*?")', error.problem):
        return f"{repeated[1]} is given twice"
    if "'\\t'" in error.problem:
        return "indent with spaces, as YAML allows no tab here"
    if error.context and error.context_mark:
        return f"{error.problem} ({error.context} on line {error.context_mark.line + 1})"
    return str(error.problem)
