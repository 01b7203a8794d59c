"""The parts of SARIF 2.1.0 that a review reads."""

import json
from pathlib import Path
from typing import Literal

from pydantic import AliasPath, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from reviewer.analyzers.report_files import read_report
from reviewer.domain.errors import UsageError
from reviewer.domain.values import Value

Level = Literal["error", "warning", "note", "none"]


class _Part(Value):
    model_config = ConfigDict(alias_generator=to_camel)


class Message(_Part):
    text: str = ""
    id: str = ""
    arguments: tuple[str, ...] = ()


class Properties(_Part):
    tags: tuple[str, ...] = ()
    precision: str = ""
    security_severity: float | str | None = Field(default=None, alias="security-severity")


class SarifRule(_Part):
    id: str = ""
    help_uri: str | None = None
    level: Level = Field(default="warning", validation_alias=AliasPath("defaultConfiguration", "level"))
    message_strings: dict[str, Message] = {}
    properties: Properties = Properties()


class Component(_Part):
    name: str
    rules: tuple[SarifRule, ...] = ()


class Artifact(_Part):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class Location(_Part):
    artifact: Artifact = Field(default=Artifact(), validation_alias=AliasPath("physicalLocation", "artifactLocation"))
    line: int | None = Field(default=None, validation_alias=AliasPath("physicalLocation", "region", "startLine"))
    end_line: int | None = Field(default=None, validation_alias=AliasPath("physicalLocation", "region", "endLine"))


class _Located(_Part):
    location: Location = Location()


class _Flow(_Part):
    steps: tuple[_Located, ...] = Field(default=(), validation_alias=AliasPath("threadFlows", 0, "locations"))


class _Suppression(_Part):
    status: str = "accepted"


class SarifResult(_Part):
    rule_id: str | None = None
    rule_index: int = -1
    referenced_id: str = Field(default="", validation_alias=AliasPath("rule", "id"))
    kind: str = "fail"
    level: Level | None = None
    baseline_state: str = "new"
    message: Message
    locations: tuple[Location, ...] = ()
    code_flows: tuple[_Flow, ...] = ()
    suppressions: tuple[_Suppression, ...] | None = None
    properties: Properties = Properties()

    @property
    def stands(self) -> bool:
        suppressed = bool(self.suppressions) and all(each.status == "accepted" for each in self.suppressions or ())
        return not suppressed and self.kind not in ("pass", "notApplicable") and self.baseline_state != "absent"


class _Listed(_Part):
    location: Artifact = Artifact()


class _Invocation(_Part):
    execution_successful: bool = True


class SarifRun(_Part):
    driver: Component = Field(validation_alias=AliasPath("tool", "driver"))
    extensions: tuple[Component, ...] = Field(default=(), validation_alias=AliasPath("tool", "extensions"))
    original_uri_base_ids: dict[str, Artifact] = {}
    artifacts: tuple[_Listed, ...] = ()
    invocations: tuple[_Invocation, ...] = ()
    results: tuple[SarifResult, ...] | None = None

    @property
    def finished(self) -> bool:
        """A run that found nothing has an empty list of results; one with no list did not get that far."""
        return self.results is not None and all(each.execution_successful for each in self.invocations)


class _Log(_Part):
    version: Literal["2.1.0"] = "2.1.0"
    runs: tuple[SarifRun, ...]


def read_runs(report: Path) -> tuple[SarifRun, ...]:
    try:
        return _Log.model_validate(json.loads(read_report(report, "SARIF"))).runs
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"is not SARIF 2.1.0 (`{'.'.join(map(str, first['loc'])) or 'top level'}`: {first['msg']})"
    except (ValueError, RecursionError) as error:
        cause = f"is not valid JSON ({error})"
    raise UsageError(f"The SARIF report {report} {cause}: give the file as the tool wrote it, in its SARIF format.")
