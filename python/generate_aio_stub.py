"""Writes aio.pyi and cluster/aio.pyi below a directory, from the blocking API. CMake runs it.

hutch/_mirror.py makes the objects at import, by the same rules. This reads the package and does not
import it, so it works before the native module is built, and in a cross build.
"""

import ast
import copy
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).with_name("hutch")
HANDLE = "hutch._handles.Handle"
#: Results of these types become awaitable ones.
STREAMS = {"collections.abc.Iterator", "hutch._steps.Stream"}
PROCESS = "hutch._popen.Process"
STEPS = "hutch._steps.Steps"
#: The names that mean another class in hutch.aio.
REPLACED = {"Process": "hutch._aio.AsyncProcess", "Stream": "hutch._mirror.AsyncStream"}
PROPERTIES = {"property", "cached_property"}

Function = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


@cache
def statements_of(module: str) -> list[ast.stmt]:
    """Empty for a module that is not a source of the package."""
    first, *rest = module.split(".")
    path = PACKAGE.joinpath(*rest)
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    is_ours = first == "hutch" and file.exists()
    return ast.parse(file.read_text()).body if is_ours else []


@cache
def names_of(module: str) -> dict[str, str]:
    """The full name of each of a module's globals."""
    names: dict[str, str] = {}
    for node in statements_of(module):
        match node:
            case ast.Import(imported):
                names |= {one.asname or one.name: one.name for one in imported}
            case ast.ImportFrom(source, imported):
                names |= {one.asname or one.name: f"{source}.{one.name}" for one in imported}
            case (
                ast.ClassDef(name)
                | ast.FunctionDef(name)
                | ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
            ):
                names[name] = f"{module}.{name}"
    return names


def full_name(node: ast.expr, module: str) -> str:
    """Of a name, or of the generic type in a subscript."""
    name = ast.unparse(node.value if isinstance(node, ast.Subscript) else node)
    first, dot, rest = name.partition(".")
    full = names_of(module).get(first, f"builtins.{first}") + dot + rest
    # A package passes on names that its modules define.
    source, _, short = full.rpartition(".")
    return names_of(source).get(short, full)


def definitions_of(name: str) -> list[ast.ClassDef | Function]:
    """A function has several if it is overloaded."""
    module, _, short = name.rpartition(".")
    kinds = ast.ClassDef, ast.FunctionDef
    return [one for one in statements_of(module) if isinstance(one, kinds) and one.name == short]


def ancestry(name: str) -> Iterator[tuple[str, ast.ClassDef]]:
    """A class of the package and its bases there, each with its full name."""
    for node in definitions_of(name):
        if isinstance(node, ast.ClassDef):
            yield name, node
            for base in node.bases:
                yield from ancestry(full_name(base, name.rpartition(".")[0]))


def exports_of(package: str) -> dict[str, str]:
    """The full name of each name in its `__all__`."""
    (exported,) = (
        ast.literal_eval(node.value)
        for node in statements_of(package)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    )
    return {name: names_of(package)[name] for name in exported}


def twins_of(package: str) -> set[str]:
    return {full for full in exports_of(package).values() if HANDLE in dict(ancestry(full))}


class Stub:
    def __init__(self, package: str) -> None:
        self.exports = exports_of(package)
        self.twins = twins_of(package)
        #: Those that hutch.aio declares.
        self.imported_twins = twins_of("hutch") - self.twins
        self.imports = {"hutch._aio", "hutch._mirror"}

    def text(self) -> str:
        body = [line for name, full in self.exports.items() for line in self.declare(name, full)]
        imports = [f"import {module}" for module in sorted(self.imports)]
        heading = '"""Generated from the blocking API."""'
        return "\n".join([heading, *imports, f"__all__ = {list(self.exports)}", *body, ""])

    def declare(self, name: str, full: str) -> list[str]:
        module = full.rpartition(".")[0]
        if name in REPLACED:
            return [f"{name} = {REPLACED[name]}"]
        if full in self.twins:
            return [self.declare_twin(name, full)]
        if functions := [one for one in definitions_of(full) if isinstance(one, FUNCTIONS)]:
            return [ast.unparse(one) for one in self.mirror_overloads(functions, module)]
        return [f"from {module} import {name} as {name}"]

    def declare_twin(self, name: str, full: str) -> str:
        methods: dict[str, list[Function]] = {}
        for owner, node in ancestry(full):
            own = [one for one in node.body if isinstance(one, FUNCTIONS)]
            for method in dict.fromkeys(one.name for one in own):
                if not method.startswith("_") or method in ("__init__", "__enter__", "__exit__"):
                    overloads = [one for one in own if one.name == method]
                    mirrored = self.mirror_overloads(overloads, owner.rpartition(".")[0])
                    methods.setdefault(method, mirrored)
        twin = ast.parse(f"class {name}(hutch._mirror.Twin[{self.refer(full)}]): ...").body[0]
        assert isinstance(twin, ast.ClassDef)
        twin.body = docstring_of(definitions_of(full)[0])
        twin.body += [one for overloads in methods.values() for one in overloads]
        return ast.unparse(twin)

    def mirror_overloads(self, functions: list[Function], module: str) -> list[Function]:
        """A stub has no implementation after its overloads, so they get its docstring."""
        overloads = [one for one in functions if "overload" in decorators_of(one)] or functions
        return [self.mirror(one, module, docstring_of(functions[-1])) for one in overloads]

    def mirror(self, function: Function, module: str, body: list[ast.stmt]) -> Function:
        assert function.returns, f"{module}.{function.name} lacks the type of its result"
        decorators = decorators_of(function)
        is_plain = function.name == "__init__" or decorators & PROPERTIES
        kept = [f"@{name} " for name in sorted(decorators & {"classmethod", "staticmethod"})]
        if "overload" in decorators:
            kept.insert(0, f"@{self.refer('typing.overload')}")
        if decorators & PROPERTIES:
            kept.append("@property")
        name = {"__enter__": "__aenter__", "__exit__": "__aexit__"}.get(function.name)
        heading = f"{'def' if is_plain else 'async def'} {name or function.name}(): ..."
        mirrored = ast.parse("\n".join([*kept, heading])).body[0]
        assert isinstance(mirrored, FUNCTIONS)
        mirrored.args = self.arguments(function.args, module)
        mirrored.returns = self.annotation(function.returns, module, is_result=True)
        mirrored.body = body
        return mirrored

    def arguments(self, original: ast.arguments, module: str) -> ast.arguments:
        given = copy.deepcopy(original)
        # The streams of an AsyncProcess carry bytes.
        if given.args and given.args[-1].arg == "universal_newlines":
            del given.args[-1], given.defaults[-1]
        if "universal_newlines" in (keywords := [one.arg for one in given.kwonlyargs]):
            index = keywords.index("universal_newlines")
            del given.kwonlyargs[index], given.kw_defaults[index]
        for node in ast.walk(given):
            if isinstance(node, ast.arg) and node.annotation:
                node.annotation = self.annotation(node.annotation, module, is_result=False)
        given.defaults = [shown_default(one) for one in given.defaults]
        given.kw_defaults = [one and shown_default(one) for one in given.kw_defaults]
        return given

    def annotation(self, node: ast.expr, module: str, *, is_result: bool) -> ast.expr:
        """Writes each name in full, since the stub has no module's imports."""

        def convert(node: ast.expr) -> ast.expr:
            match node:
                case ast.Constant(str(text)):
                    return convert(ast.parse(text, mode="eval").body)
                case ast.BinOp(left, operator, right):
                    return ast.BinOp(convert(left), operator, convert(right))
                case ast.Tuple(items) | ast.List(items):
                    return type(node)([convert(item) for item in items])
                case ast.Name() | ast.Attribute():
                    return ast.Name(name_for(full_name(node, module)))
                case ast.Subscript(generic, inner):
                    full = full_name(generic, module)
                    if full == STEPS:
                        return convert(inner)
                    if full == PROCESS:
                        return convert(generic)
                    is_literal = full == "typing.Literal"
                    return ast.Subscript(convert(generic), inner if is_literal else convert(inner))
            return node

        def name_for(full: str) -> str:
            if is_result and (twin := self.twin_for(full)):
                return twin
            if is_result and full in STREAMS:
                return REPLACED["Stream"]
            return REPLACED["Process"] if full == PROCESS else self.refer(full)

        return convert(node)

    def twin_for(self, full: str) -> str | None:
        """A class that is not exported passes for its nearest base that is."""
        for base, node in ancestry(full):
            if base in self.twins:
                return node.name
            if base in self.imported_twins:
                return self.refer(f"hutch.aio.{node.name}")
        return None

    def refer(self, full: str) -> str:
        self.imports.add(full.rpartition(".")[0])
        return full


def decorators_of(function: Function) -> set[str]:
    return {ast.unparse(one).rpartition(".")[2] for one in function.decorator_list}


def docstring_of(node: ast.ClassDef | Function) -> list[ast.stmt]:
    return [node.body[0] if ast.get_docstring(node) else ast.Expr(ast.Constant(...))]


def shown_default(node: ast.expr) -> ast.expr:
    return node if isinstance(node, ast.Constant) else ast.Constant(...)


if __name__ == "__main__":
    for package in ("hutch", "hutch.cluster"):
        directory = Path(sys.argv[1], *package.split(".")[1:])
        directory.mkdir(exist_ok=True)
        (directory / "aio.pyi").write_text(Stub(package).text())
