"""Finding a project's test command, and narrowing it to some files."""

import json

import pytest

from reviewer.context.runners import detect_test_command, expand


class Files(dict):
    paths, has, read = dict.keys, dict.__contains__, dict.get


def package(script, **more):
    return json.dumps({"scripts": {"test": script}, **more})


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": ""}, "python -m pytest {tests}"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\r\n"}, "python -m pytest {tests}"),
        ({"go.mod": ""}, "go test {tests}"),
        ({"Cargo.toml": ""}, "cargo test {tests}"),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace {tests}"),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw --batch-mode test {tests}"),
        ({"build.gradle.kts": "", "gradlew": ""}, "./gradlew test --continue {tests}"),
        ({"settings.gradle": "include 'app'"}, "gradle test --continue"),
        ({"package.json": package("make check")}, "npm test"),
        ({"package.json": "\ufeff" + package("tsc && NODE_ENV=test jest")}, "npm test -- {tests}"),
        ({"package.json": package("jest && eslint ."), "yarn.lock": ""}, "yarn test"),
        (
            {"package.json": package("vitest run"), "pnpm-lock.yaml": ""},
            "pnpm test --reporter=default --reporter=junit --outputFile={junit} {tests}",
        ),
        ({"package.json": package("mocha test/")}, "npm test -- --reporter=xunit --reporter-option=output={junit}"),
        ({"go.mod": "", "package.json": package("ava"), "a.test.js": ""}, "npm test"),
        ({"go.mod": "", "a_test.go": "", "b_test.go": "", "tools/test_x.py": ""}, "go test {tests}"),
        ({"package.json": package('echo "Error: no test specified" && exit 1')}, None),
        ({"package.json": "[1"}, None),
        ({"package.json": '{"scripts": []}'}, None),
        ({"pyproject.toml": "", "app.py": ""}, None),
    ],
)
def test_the_command_follows_from_the_projects_files(files, command):
    found = detect_test_command(Files(files))
    assert (found and found.command) == command


@pytest.mark.parametrize(
    ("command", "files", "expanded"),
    [
        ("pytest {tests}", ["a b/test_x.py", "-test_y.py"], "pytest 'a b/test_x.py' ./-test_y.py"),
        ("pytest {tests} --junitxml={junit}", [], "pytest  --junitxml=r.xml"),
        ("go test -race {tests}", ["a_test.go", "x/b_test.go", "x/c_test.go"], "go test -race . ./x"),
        ("/opt/go/bin/go test {tests}", [], "/opt/go/bin/go test ./..."),
        ("cargo build && pytest {tests}", ["test_a.py"], "cargo build && pytest test_a.py"),
        ("cargo test {tests}", ["tests/api.rs", "core/tests/it/main.rs"], "cargo test --test=api --test=it"),
        ("cargo test {tests}", ["tests/api.rs", "src/tests/a.rs"], "cargo test"),
        ("./mvnw test {tests}", ["a/ATest.java"], "./mvnw test -Dtest=ATest -Dsurefire.failIfNoSpecifiedTests=false"),
        ("mvn test -Dtest={tests}", ["a/ATest.java", "BTest.java"], "mvn test -Dtest=ATest,BTest"),
        ("./gradlew test {tests}", ["a/ATest.kt"], "./gradlew test --tests 'ATest*'"),
        ("./gradlew test {tests}", [], "./gradlew test"),
    ],
)
def test_files_are_named_as_the_runner_takes_them(command, files, expanded):
    assert expand(command, files, "r.xml") == expanded
