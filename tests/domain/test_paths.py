import pytest

from reviewer.domain.paths import is_docs, is_manifest, is_test, is_ui, stem


@pytest.mark.parametrize(
    ("kind", "yes", "no"),
    [
        (
            is_manifest,
            """package.json web/package-lock.json yarn.lock pnpm-lock.yaml pyproject.toml setup.py Pipfile uv.lock
            poetry.lock requirements.in dev-requirements.txt requirements/prod.txt go.mod go.sum Cargo.toml Cargo.lock
            Gemfile Gemfile.lock a.gemspec composer.json composer.lock pom.xml app/build.gradle.kts build.sbt
            gradle/libs.versions.toml App/App.csproj Directory.Packages.props Package.swift Podfile pubspec.yaml
            mix.exs conanfile.txt vcpkg.json""",
            "src/package.py docs/requirements.md src/requirements.py tsconfig.json lock.py",
        ),
        (
            is_test,
            """tests/a.py test_a.py a_test.go a.test.tsx a.spec.ts a_spec.rb spec/helper.rb ATest.java ATests.cs
            UserIT.java TestUser.java conftest.py app/tests.py a.cy.js Shop.UnitTests/A.cs login.feature""",
            """latest.py contest/a.py Attestation.java testimony.rb spec/openapi.yaml api-spec.ts AUDIT.java
            PodSpec.go .github/workflows/test.yml ci/test.sh src/Testimonial.tsx""",
        ),
        (is_docs, "README.org docs/setup.org a.md HISTORY", "sites/example.org zones/news.org web.pod bin/history"),
        (
            is_ui,
            """A.tsx a.jsx A.vue A.svelte a.css a.SCSS a.sass a.less a.html src/theme.ts src/themes/dark.json
            tailwind.config.js tokens.json tokens/spacing.ts src/designTokens.ts packages/design-system/index.ts
            user.component.ts""",
            "a.ts a.py auth/tokens.ts src/tokenizer.ts src/token.ts docs/theme.md design-system/package.json",
        ),
    ],
)
def test_kinds_of_file_are_told_apart(kind, yes, no):
    assert [path for path in yes.split() if not kind(path)] == []
    assert [path for path in no.split() if kind(path)] == []


@pytest.mark.parametrize(
    ("source", "test", "shared"),
    [
        ("app/user_service.py", "tests/test_user_service.py", "userservice"),
        ("cart.go", "cart_test.go", "cart"),
        ("src/Cart.tsx", "src/__tests__/Cart.test.tsx", "cart"),
        ("src/cart.service.ts", "src/cart.service.spec.ts", "cart"),
        ("src/cart/index.ts", "src/cart/__tests__/index.test.ts", "cart"),
        ("main/UserService.java", "test/UserServiceTest.java", "userservice"),
        ("Shop/Cart.cs", "Shop.Tests/CartTests.cs", "cart"),
        ("lib/cart.rb", "spec/cart_spec.rb", "cart"),
        ("cart/__init__.py", "tests/test_cart.py", "cart"),
    ],
)
def test_a_source_file_and_its_test_share_a_stem(source, test, shared):
    assert stem(source) == stem(test) == shared
