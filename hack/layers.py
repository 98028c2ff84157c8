#!/usr/bin/env python3
"""Check the layers of src/reconcile, which docs/architecture.md describes. Tests are exempt.

- No file is in an import circle, and a type's methods stand in the file that defines it.
- Nothing imports upwards, and no controller imports another.
- Only the runtime names a client, the cloud or a clock.
"""

from __future__ import annotations

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

# A module may import from its own layer and from those above it in this list.
LAYERS = (
    ("time", "object", "account", "settings"),
    ("event", "effect"),
    ("state",),
    ("controllers",),
    ("cloud", "runtime"),
)
OUTSIDE_WORLD = re.compile(
    r"\b(Client|Api|Cloud|Clock|Instant|SystemTime|tokio|reqwest|async|(Timestamp|Zoned)::now"
    r"|std::(env|fs|io|net::Tcp\w+|process|thread)|kube::(api|client|runtime))\b"
)
NOT_CODE = re.compile(r'//[^\n]*|r#".*?"#|\'\\?"\'|"(?:\\.|[^"\\])*"', re.DOTALL)
TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)


def read(root: Path) -> dict[Module, str]:
    """Return the code of each module, without comments, strings and tests."""
    modules = {}
    for file in sorted(root.rglob("*.rs")):
        module = tuple(part for part in file.relative_to(root).with_suffix("").parts if part not in ("mod", "lib"))
        if not any(part.endswith("tests") for part in module):
            modules[module] = TEST_MODULE.sub("", NOT_CODE.sub("", file.read_text()))
    return modules


def paths(code: str) -> Iterator[list[str]]:
    """Yield every path that the code names, with `a::{b, c}` written out as `a::b` and `a::c`."""
    prefixes: list[list[str]] = [[]]
    for token in re.findall(r"\w+(?:::\w+)*(?:::\{)?|[{}]", code):
        path = prefixes[-1] + token.removesuffix("::{").split("::")
        if token == "}":
            prefixes.pop()
        elif token.endswith("{"):
            prefixes.append([] if token == "{" else path)
        elif len(path) > 1:
            yield path


def imports(module: Module, modules: dict[Module, str]) -> set[Module]:
    """Return the other modules that this one refers to."""
    found = set()
    for path in paths(modules[module]):
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in modules:
            continue
        target = module
        for part in path:
            if part in ("crate", "super", "self"):
                target = {"crate": (), "super": target[:-1], "self": target}[part]
            elif (*target, part) in modules:
                target = (*target, part)
            else:
                break
        found.add(target)
    return found - {module}


def layer(module: Module) -> int:
    """Return the module's layer. The crate's root, and a module that LAYERS does not list, come last."""
    return next((rank for rank, names in enumerate(LAYERS) if module[:1] and module[0] in names), len(LAYERS))


def name(module: Module) -> str:
    """Return the module's path."""
    return "::".join(module) or "lib"


def faults(modules: dict[Module, str]) -> Iterator[str]:
    """Yield a sentence for each broken rule."""
    graph = {module: imports(module, modules) for module in modules}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "import circle: " + " -> ".join(name(module) for module in reversed(error.args[1]))
    controllers = {module[:2] for module, code in modules.items() if "impl Controller for" in code}
    for module, code in modules.items():
        if module and layer(module) == len(LAYERS):
            yield f"{name(module)} is in no layer"
        for target in sorted(graph[module]):
            if layer(target) > layer(module):
                yield f"{name(module)} imports {name(target)}, which is in a higher layer"
            if target[:2] in controllers - {module[:2]} and module != ("controllers", "manager"):
                yield f"{name(module)} imports the controller {name(target[:2])}"
        if layer(module) < layer(("runtime",)):
            for word in sorted({match[0] for match in OUTSIDE_WORLD.finditer(code)}):
                yield f"{name(module)} names {word}, which belongs to the runtime"
        for kind in re.findall(r"^impl(?![^{]* for )(?:<[^{]*?>)? (\w+)(?:<[^{]*>)? \{", code, re.MULTILINE):
            if not re.search(rf"\b(struct|enum) {kind}\b", code):
                yield f"{name(module)} adds methods to {kind}, which another file defines"


if __name__ == "__main__":
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "src/reconcile/src"
    sys.exit("\n".join(faults(read(source))) or None)
