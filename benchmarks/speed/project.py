"""A generated service in Python, TypeScript and Go, whose modules import and call one another."""

import subprocess
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from string import Template

from tests.support.github_state import Pull

_KINDS = "open late bulk daily local draft spare urgent shared retail annual manual"
_THINGS = "order parcel route ticket basket coupon shelf pallet voucher shipment quote batch review supplier depot"
_NAMES = [f"{kind}_{thing}" for thing, kind in product(_THINGS.split(), _KINDS.split())]
_LANGUAGES = ("py", "ts", "py", "go", "py")
PACKAGE_SIZE = 20
# Each line of a sample is in both versions, unless it starts with - (before the change) or + (after it).
_SAMPLES = {ending: (Path(__file__).parent / f"samples/{ending}.txt").read_text() for ending in _LANGUAGES}
_TEMPLATES = {
    (ending, changed): Template(
        "".join(line.lstrip("+-") for line in sample.splitlines(keepends=True) if line[0] != "+-"[changed])
    )
    for ending, sample in _SAMPLES.items()
    for changed in (False, True)
}


@dataclass(frozen=True)
class Module:
    number: int

    @property
    def name(self):
        return f"{_NAMES[self.number % len(_NAMES)]}{self.number}"

    @property
    def ending(self):
        return _LANGUAGES[self.number // PACKAGE_SIZE % len(_LANGUAGES)]

    @property
    def package(self):
        return f"area{self.number // PACKAGE_SIZE}"

    @property
    def path(self):
        return f"shop/{self.package}/{self.name}.{self.ending}"

    @property
    def neighbour(self):
        """The module of the same package that this one calls."""
        return Module(self.number - self.number % PACKAGE_SIZE + (self.number + 1) % PACKAGE_SIZE)

    def text(self, *, changed=False):
        other = self.neighbour.name
        names = {"name": self.name, "Name": _camel(self.name), "other": other, "Other": _camel(other)}
        return _TEMPLATES[self.ending, changed].substitute(names, package=self.package, limit=50 + self.number % 400)


def _camel(name):
    return name.title().replace("_", "")


def spread(count, among):
    """`count` modules from all over a project of `among`."""
    return [Module(index * among // count) for index in range(count)]


def project(size):
    return {module.path: module.text() for module in map(Module, range(size))}


def edits(modules):
    return {module.path: module.text(changed=True) for module in modules}


def commit(github, branch, files, parent=None, merged=None):
    """With no work tree, since 50,000 files would take longer to write than to review."""
    stream = [f"commit refs/heads/{branch}\ncommitter Test <test@example.invalid> 1 +0000\ndata 12\nfeat: limits\n"]
    stream += [f"from {parent}\n"] if parent else []
    stream += [f"merge {merged}\n"] if merged else []
    stream += [f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n" for path, text in files.items()]
    subprocess.run(
        ["git", "fast-import", "--quiet", "--force"], cwd=github.repo.path, input="".join(stream).encode(), check=True
    )
    return github.repo.git("rev-parse", branch)


def open_pull(github, base, files):
    pull = Pull(github, len(github.pulls) + 1, title="feat: enforce limits", body="Totals now respect a limit.")
    commit(github, pull.branch, files, base)
    pull.synchronize()
    github.pulls[pull.number] = pull
    return pull
