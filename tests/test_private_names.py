"""No package imports another's private modules or names."""

import ast

from support import needs

PACKAGE = needs.ROOT / "python" / "hlofast"


def private_imports(path):
    own = path.relative_to(PACKAGE).parts[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + alias.name for alias in node.names):
                top, package, *rest = [*name.split("."), ""]
                is_other = top == "hlofast" and package != own and (PACKAGE / package).is_dir()
                if is_other and any(part.startswith("_") for part in rest):
                    yield f"{path.relative_to(PACKAGE)} imports {name}"


def test_no_package_imports_what_is_private_to_another():
    assert [found for path in sorted(PACKAGE.rglob("*.py")) for found in private_imports(path)] == []
