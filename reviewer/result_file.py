"""Results on disk."""

import json
from pathlib import Path

from pydantic import ValidationError

from reviewer.errors import UsageError
from reviewer.result import Result

MOST_BYTES = 64 * 1024 * 1024


def result_json(result: Result) -> str:
    # The same JSON, with no workflow command in it should it be printed in a CI log.
    return result.model_dump_json(indent=2).replace("##[", r"##\u005b")


def read_result(path: Path) -> Result:
    cure = "give a file written by `reviewer review --format json`"
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise UsageError(f"{path} is larger than {MOST_BYTES >> 20} MiB; {cure}")
        result = Result.model_validate(json.loads(content))
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); {cure}") from None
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
