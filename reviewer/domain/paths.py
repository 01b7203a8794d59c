"""What kind of file a path names, judged by the path alone."""

import re
from functools import lru_cache
from posixpath import basename, splitext

from reviewer.domain.globs import matches
from reviewer.domain.lockfiles import is_lockfile

RULE_NAMES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md", ".github/copilot-instructions.md")
"""Files that give the panel its rules, for the directory that holds them."""

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\WA-Z\d_]+|\d+")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PROSE = vocabulary(".md .mdx .markdown .rst .adoc .asciidoc .textile .rdoc .pod .org")
_PROSE_BY_PLACE = vocabulary(".txt .svg .png .jpg .jpeg .gif .webp .pdf .drawio .puml .mmd")
_DOC_DIRECTORIES = vocabulary("doc docs documentation licenses changelog.d changes newsfragments")
_DOC_NAMES = vocabulary(
    "readme license licence copying notice notices notes changelog changes history news authors contributors"
    " contributing maintainers thanks todo faq unlicense"
)
_CODE = vocabulary(
    ".py .pyi .pyx .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .astro .go .java .kt .kts .scala .groovy .rb"
    " .rs .cs .fs .vb .php .c .h .cc .cpp .cxx .hh .hpp .hxx .m .mm .swift .dart .ex .exs .erl .hs .ml .clj .lua"
    " .pl .pm .r .jl .zig .nim .sol .sh .bash .ps1"
)
_TEST_DIRECTORIES = vocabulary("test tests __tests__ __mocks__ __snapshots__ testdata e2e cypress unittests")
_TEST_SOURCE_SET = re.compile(r"[._-][Tt]ests?$|[a-z]Tests?$|^testFixtures$")
_TEST_AFFIX = re.compile(
    r"^tests?[_-]|[._-](?:tests?|unittest|e2e|cy)$|(?:[._]|(?<=\.e2e)-)spec$"
    r"|^Test(?=[A-Z])|(?<=[A-Za-z0-9])(?:Tests?|TestCase)$|(?<=[a-z])IT$"
)
_NAMED_BY_DIRECTORY = vocabulary("index __init__ mod init")
_UI = vocabulary(
    ".tsx .jsx .vue .svelte .astro .css .scss .sass .less .styl .pcss .postcss .html .htm .erb .hbs .cshtml .razor"
)
_STYLE_DATA = vocabulary(".js .mjs .cjs .ts .mts .json .json5 .yml .yaml .toml .xml .tokens")
_STYLE_WORDS = vocabulary("theme themes theming designsystem designtoken designtokens tailwind styles palette")
_MANIFESTS = vocabulary(
    "package.json pnpm-workspace.yaml deno.json deno.jsonc bower.json .npmrc .yarnrc.yml pyproject.toml setup.py"
    " setup.cfg pipfile environment.yml environment.yaml pixi.toml go.mod go.sum go.work cargo.toml gemfile gems.rb"
    " composer.json pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts libs.versions.toml"
    " ivy.xml build.sbt plugins.sbt project.clj deps.edn packages.config directory.packages.props nuget.config"
    " paket.dependencies package.swift podfile cartfile pubspec.yaml mix.exs rebar.config gleam.toml stack.yaml"
    " package.yaml cabal.project conanfile.txt conanfile.py vcpkg.json module.bazel cpanfile project.toml"
    " build.zig.zon flake.nix chart.yaml .gitmodules"
)
_MANIFEST_SUFFIXES = vocabulary(".csproj .fsproj .vbproj .nuspec .gemspec .podspec .cabal .opam .rockspec")
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_CI = (
    *("/.github/workflows/", "/.github/actions/", "/.gitea/workflows/", "/.forgejo/workflows/", "action.yml"),
    *("action.yaml", "*.gitlab-ci.yml", "/.gitlab/ci/", ".circleci/", ".buildkite/", ".ci/", "/ci/", ".tekton/"),
    *("jenkinsfile*", "*.jenkinsfile", "azure-pipelines*", ".azure-pipelines/", "bitbucket-pipelines.yml"),
    *(".travis.yml", ".drone.yml", ".woodpecker*", "*appveyor.yml", "cloudbuild*.y*ml", "buildspec*.y*ml"),
    *(".goreleaser.y*ml", ".cirrus.yml"),
)
_DEPLOYMENT = (
    *("dockerfile", "dockerfile[._-]*", "*.dockerfile", "containerfile", "docker-compose*.y*ml", "compose.y*ml"),
    *("compose.*.y*ml", "*.tf", "*.tfvars", "*.bicep", "*.nomad", "terragrunt.hcl", "procfile", "fly.toml"),
    *("serverless.y*ml", "vercel.json", "netlify.toml", "wrangler.toml", "render.yaml", "skaffold.yaml", "cdk.json"),
    *("**/charts/**/*.y*ml", "**/infra/**/*.y*ml", "chart.yaml", "!**/.devcontainer/**"),
)
_DEPLOYMENT_WORDS = vocabulary(
    "deploy deploys deployed deployer deploying deployment deployments terraform helm helmfile k8s kubernetes"
    " kustomize kustomization ansible pulumi cloudformation argocd"
)


@lru_cache(maxsize=16_384)
def words(path: str) -> frozenset[str]:
    """A path's words in lower case, and each run of two or three: `SignInForm` has `sign`, `signin` and so on."""
    found: set[str] = set()
    for part in path.split("/"):
        pieces = [piece.lower() for piece in _WORD.findall(part)]
        found.update("".join(pieces[start : start + size]) for start in range(len(pieces)) for size in (1, 2, 3))
    return frozenset(found)


def suffix(path: str) -> str:
    name, dot, ending = path.rpartition("/")[2].rpartition(".")
    return dot + ending.lower() if name else ""


def _directories(path: str) -> list[str]:
    return path.split("/")[:-1]


def is_code(path: str) -> bool:
    return suffix(path) in _CODE


def is_rules(path: str) -> bool:
    return any(f"/{path}".endswith(f"/{name}") for name in RULE_NAMES)


def is_manifest(path: str) -> bool:
    """A dependency manifest or a lockfile."""
    if basename(path).lower() in _MANIFESTS or suffix(path) in _MANIFEST_SUFFIXES or is_lockfile(path):
        return True
    return suffix(path) in (".txt", ".in", ".pip") and bool(words(path) & {"requirements", "constraints"})


def is_docs(path: str) -> bool:
    if is_rules(path) or is_manifest(path) or basename(path) == "CMakeLists.txt":
        return False
    if suffix(path) in _PROSE:
        return True
    if suffix(path) in _PROSE_BY_PLACE and _DOC_DIRECTORIES.intersection(_directories(path.lower())):
        return True
    name = basename(path)
    # `bin/history` is a program, and `HISTORY` is not.
    plain = suffix(path) == ".txt" or (not suffix(path) and not name.islower())
    return plain and bool(words(name) & _DOC_NAMES)


def is_test(path: str) -> bool:
    if is_ci(path):
        return False
    directories = _directories(path)
    if any(name.lower() in _TEST_DIRECTORIES or _TEST_SOURCE_SET.search(name) for name in directories):
        return True
    name = splitext(basename(path))[0]
    if not is_code(path):
        return suffix(path) in (".feature", ".snap", ".bats")
    # `spec/` holds tests in Ruby and JavaScript, but API specifications too, so only code counts there.
    return name in ("conftest", "test", "tests") or "spec" in directories or bool(_TEST_AFFIX.search(name))


def is_ui(path: str) -> bool:
    if suffix(path) in _UI or path.endswith((".component.ts", ".blade.php")):
        return True
    if suffix(path) not in _STYLE_DATA or is_manifest(path) or is_ci(path):
        return False
    named = words(path)
    if named & _STYLE_WORDS:
        return True
    # In the plural, and away from anything about signing in or parsing, tokens are design tokens.
    return "tokens" in named and (
        bool(named & {"design", "ui", "style", "color", "colors", "spacing", "typography"})
        or (suffix(path) in (".json", ".tokens") and not named & {"auth", "api", "access", "secrets", "oauth"})
        or ("tokens" in _directories(path) and not named & {"auth", "api", "access", "refresh", "oauth", "jwt"})
    )


def is_ci(path: str) -> bool:
    return matches(_CI, path.lower())


def is_workflow(path: str) -> bool:
    """Exactly those that GitHub Actions runs."""
    return _WORKFLOW.fullmatch(path) is not None


def is_deployment(path: str) -> bool:
    return bool(words(path) & _DEPLOYMENT_WORDS) or (not is_code(path) and matches(_DEPLOYMENT, path.lower()))


def stem(path: str) -> str:
    """The name that a source file shares with its tests: `userservice` for `UserServiceTest.java`."""
    name = _TEST_AFFIX.sub("", splitext(basename(path))[0]).lstrip(".").partition(".")[0]
    if name in _NAMED_BY_DIRECTORY:
        name = next((part for part in reversed(_directories(path)) if part not in _TEST_DIRECTORIES), name)
    return re.sub(r"[\W_]", "", name).lower()
