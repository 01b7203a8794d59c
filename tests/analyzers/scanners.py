"""SARIF in the shapes that dependency scanners write, for made-up advisories."""

import json

CVE = "CVE-2099-1000"
RATED = {"security-severity": "9.8"}
LINE_ONE = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1}


def at(uri, region=None, **fields):
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **({"region": region} if region else {})}, **fields}


def run_of(tool, rule, text, *places, described=None, level="error", **fields):
    """One run with one result. `described` are further fields of its rule."""
    found = {"ruleId": rule, "level": level, "message": {"text": text}, "locations": list(places)}
    driver = {"name": tool, "rules": [{"id": rule, **(described or {})}]}
    return {"tool": {"driver": driver}, "results": [found], **fields}


def log_of(*runs):
    return json.dumps({"version": "2.1.0", "runs": runs})


def trivy(path, name, version, id=CVE, region=LINE_ONE):
    text = f"Package: {name}\nInstalled Version: {version}\nVulnerability {id}\nSeverity: CRITICAL\nFixed Version: 99"
    return run_of("Trivy", id, text, at(path, region), described={"properties": RATED})


def grype(path, name, version):
    text = f"A critical vulnerability in python package: {name}, version {version} was found at: /{path}"
    return run_of("grype", f"{CVE}-{name}", text, at(f"/{path}", LINE_ONE), described={"properties": RATED})


def osv(path, name, version):
    text = f"Package '{name}@{version}' is vulnerable to '{CVE}'."
    return run_of("osv-scanner", CVE, text, at(f"file:///w/{path}"), described={"properties": RATED}, level="warning")


def snyk(path, name, version):
    text = f"This file introduces a vulnerable {name} package with a critical severity vulnerability."
    rule = {"fullDescription": {"text": f"({CVE}) {name}@{version}"}, "properties": RATED}
    return run_of("Snyk Open Source", "SNYK-JS-X-1", text, at(path, {"startLine": 1}), described=rule)


def dependency_check(path, name, version):
    place = at(f"file:///w/{path}?{name}", logicalLocations=[{"fullyQualifiedName": f"pkg:npm/{name}@{version}"}])
    return run_of("dependency-check", CVE, f"{CVE} - Runs code.", place, described={"properties": RATED})


def other_audit(path, name, version):
    text = f"{name} {version} is affected by a flaw."
    return run_of("some-audit", "RUSTSEC-2099-0001", text, at(path, {"startLine": 1}), described={"properties": RATED})


SCANNERS = (trivy, grype, osv, snyk, dependency_check, other_audit)
