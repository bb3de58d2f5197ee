"""Checks that src/ follows the layers in docs/architecture.md. ./dev lint runs this script and its doctests."""

import graphlib
import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Text by path within src/.
Files = dict[str, str]

# A folder may include itself and the folders before it in its list. The first list is the library, and the second is
# pg_fastps. Both begin with the plain C++, which needs no header of PostgreSQL.
FEATURES = "titles sessions blocking history locks blame errors limits plans events advice".split()
PLAIN = ["lockfree", "platform", "board", *FEATURES]
LAYERS = [
    [*PLAIN, "pg", "extension/core", *(f"{feature}/server" for feature in FEATURES), "extension"],
    [*PLAIN, "cli/text", "cli/source", "cli/ps", "cli/reports", "cli/history", "cli/page", "cli/screen", "cli"],
]
TOP_FOLDERS = "|".join([*PLAIN, "pg", "extension", "cli"])
SERVER_CODE = r"pg/|extension/|\w+/server/"

MOST_GLOBALS = 3

# Things that only some files may use. Each entry has a description, a pattern that finds the thing, and a pattern for
# the paths that may use it.
CONFINED = [
    ("a memory order", r"memory_order|atomic_\w+_fence", "lockfree/"),
    ("a barrier of the server's", r"pg_\w+_barrier", "pg/compat.h"),
    ("the operating system", r"/proc\b(?!\w*\.h)|/dev/shm|pidfd|madvise|__linux__|\b(mmap|fcntl|fork)\(", "platform/"),
    ("a system header", r"#include <(?!curses|sqlite3|date/|fmt/)[\w/]+\.h>", "platform/"),
    ("a call to the platform", r"platform::", f"platform/|board/|titles/|history/|advice/|cli/|{SERVER_CODE}"),
    ("a header of PostgreSQL", f'#include "(?!({TOP_FOLDERS})/)', "pg/compat.h"),
    ("a difference between versions", r"PG_VERSION_NUM|#.*EXEC_BACKEND", "pg/compat.h"),
    ("the board, rather than a BoardSource", r"\bBoard\b|\bBoardFile\b", "(?!cli/)|cli/source/"),
    ("errno by %m, since on Windows the server has another", r'err\w+\("[^;]*%m', "$"),
    ("a handler, which FATAL does not run", r"PG_(TRY|CATCH|FINALLY)\(", "$"),
]


def includes(files: Files, path: str) -> list[str]:
    return [name for name in re.findall(r'#include "(.+?)"', files[path]) if name in files]


def check_directions(files: Files) -> Iterator[str]:
    """
    >>> list(check_directions({"board/a.h": '#include "locks/b.h"', "locks/b.h": '#include "board/a.h"'}))
    ['board/a.h may not include locks/b.h']
    >>> list(check_directions({"cli/a.h": '#include "pg/b.h"', "pg/b.h": "", "new/c.h": ""}))
    ['cli/a.h may not include pg/b.h', 'new/c.h is in no layer']
    """
    for path in files:
        folder = posixpath.dirname(path)
        allowed: list[str] = next((line[: line.index(folder) + 1] for line in LAYERS if folder in line), [])
        if not allowed:
            yield f"{path} is in no layer"
        for name in includes(files, path):
            if posixpath.dirname(name) not in allowed:
                yield f"{path} may not include {name}"


def check_cycles(files: Files) -> Iterator[str]:
    """A header and the source of the same name are one module.

    >>> list(check_cycles({"a.h": "", "a.cpp": '#include "a.h" #include "b.h"', "b.h": '#include "a.h"'}))
    ['modules form a cycle: a, b, a']
    """
    modules: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path in files:
        module, *used = (posixpath.splitext(name)[0] for name in [path, *includes(files, path)])
        modules.add(module, *(name for name in used if name != module))
    try:
        modules.prepare()
    except graphlib.CycleError as error:
        yield "modules form a cycle: " + ", ".join(error.args[1])


def check_globals(files: Files) -> Iterator[str]:
    """
    >>> list(check_globals({"a.h": "extern A a; extern const B b; inline C c = 1; inline D d() {} extern const E* e;",
    ...                     "b.h": "static inline F<G> f{}; inline constexpr H h = 1;"}))
    ['headers declare more than 3 mutable globals: a, c, e, f']
    """
    declaration = r"\b(?:extern|inline) (?!constexpr|const [^*;]+;)[\w:<>,*& ]+?(\w+)(?:\[\w*\])?(?:;| =|\{)"
    names = [name for path, text in files.items() if path.endswith(".h") for name in re.findall(declaration, text)]
    if len(names) > MOST_GLOBALS:
        yield f"headers declare more than {MOST_GLOBALS} mutable globals: {', '.join(names)}"


def check_confinement(files: Files) -> Iterator[str]:
    """
    >>> list(check_confinement({"platform/a.h": "/dev/shm", "cli/b.h": "#include <unistd.h>", "locks/c.h": "/proc/1"}))
    ['locks/c.h may not name the operating system: /proc', 'cli/b.h may not name a system header: #include <unistd.h>']
    """
    for what, pattern, home in CONFINED:
        for path, text in files.items():
            if not re.match(home, path) and (found := re.search(pattern, text)):
                yield f"{path} may not name {what}: {found[0]}"


def main() -> None:
    root = Path(__file__).parent.parent / "src"
    files = {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(root.rglob("*"))
        if path.is_file() and path.suffix and path.parent.name != "shim"
    }
    checks = (check_directions, check_cycles, check_globals, check_confinement)
    sys.exit("\n".join(fault for check in checks for fault in check(files)) or None)


if __name__ == "__main__":
    main()
