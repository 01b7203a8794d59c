"""Results on disk."""

import json
from pathlib import Path

from pydantic import ValidationError

from reviewer.errors import UsageError
from reviewer.named_file import read_named
from reviewer.report.escaping import loggable_json
from reviewer.result import Result


def result_json(result: Result) -> str:
    return loggable_json(result.model_dump_json(indent=2))


def read_result(path: Path) -> Result:
    cure = "give a file written by `reviewer review --format json`"
    try:
        result = Result.model_validate(json.loads(read_named(path, str(path), cure)))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its top level"
        raise UsageError(f"{path} is not a result that this version reads ({where}: {first['msg']}); {cure}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}); {cure}") from None
    if not {"schema_", "findings"} <= result.model_fields_set:
        raise UsageError(f"{path} is not a result, as it lacks `schema` or `findings`; {cure}")
    if result.dry_run:
        raise UsageError(f"{path} is a dry run's plan, which holds no findings; {cure}")
    return result
