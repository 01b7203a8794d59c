"""Where each format keeps its packages."""

from collections.abc import Callable
from functools import partial

from reviewer.change.lockfiles.contents import Contents
from reviewer.change.lockfiles.documents import read_json, read_toml
from reviewer.change.lockfiles.outlines import LineFormat, read_outline

_JSON = {
    "npm": r"(?:\tpackages\t(?=[^\t]*node_modules/)|(?=\tdependencies\t))"
    r"(?P<place>(?:[^\t]*/(?=node_modules/))|(?:\tdependencies\t[^\t]+)*?)"
    r"(?:node_modules/|\tdependencies\t)(?P<name>(?:@[^\t/]+/)?[^\t/]+)",
    "bun": r"\tpackages\t(?P<place>[^\t]+)",
    "deno": r"(?:\tpackages)?\t(?P<place>npm|jsr)\t(?P<name>@?[^\t@]+)@(?P<version>[^\t]+)",
    "pipenv": r"\t(?!_meta\t)(?P<place>[^\t]+)\t(?P<name>[^\t]+)",
    "composer": r"\t(?P<place>packages(?:-dev)?)\t",
    "nuget": r"\tdependencies\t(?P<place>[^\t]+)\t(?P<name>[^\t]+)",
    "swift": r"(?:\tobject)?\tpins\t",
    "renv": r"\tPackages\t(?P<name>[^\t]+)",
}
_OUTLINES = {
    "yarn": LineFormat(r'(?!#)(?=(?P<requested>.+):$)"?(?P<name>@?[^@\s"]++)@.*'),
    "pnpm": LineFormat(
        r"  '?/?(?P<name>(?:@[^@/\s]++/)?[^@/\s']++)[@/](?P<version>[^\s(']+)(?P<peers>\([^\s']*\))?'?:(?: \{\})?",
        section="packages|snapshots",
    ),
    "go": LineFormat(r"(?P<name>\S++) (?P<version>[^\s/]++)(?: (?P<hash>\S++)|/go\.mod (?P<mod_hash>\S++))"),
    "bundler": LineFormat(
        r"    (?P<name>\S++) \((?P<version>[^()]++)\)", section="GEM|GIT|PATH", source=r"  remote: (.+)"
    ),
    "gradle": LineFormat(r"(?P<name>[\w.-]++:[\w.-]++):(?P<version>[^\s=]++)(?:=(?P<configurations>[\w,.-]*+))?"),
    "pub": LineFormat(r"  (?P<name>\w++):", section="packages"),
    # Mix evaluates its lockfile, so only lines made of plain literals are summarised.
    "mix": LineFormat(
        r'  "(?P<name>\w++)": \{:hex, :(?P<package>\w++), "(?P<version>[\w.+-]++)", "(?P<hash>\w++)", '
        r'(?P<dependencies>\[[\w:, ]*+\], \[(?>[{}\[\], ]|:\w++|\w++:|true|false|"[\w .~<>=!+:-]*+")*\]), '
        r'"(?P<source>[\w:-]++)"(?:, "(?P<checksum>\w++)")?\},?'
    ),
    "cocoapods": LineFormat(r'  - "?(?P<name>[^\s"]++) \((?P<version>[^()]++)\)"?:?', section="PODS"),
}

READERS: dict[str, Callable[[str], Contents]] = {
    "toml": read_toml,
    **{name: partial(read_json, where) for name, where in _JSON.items()},
    **{name: partial(read_outline, outline) for name, outline in _OUTLINES.items()},
}
"""By format. Each raises ValueError for text that it cannot vouch for."""
