"""The JSON Schemas of the wire protocol. Run this module with a folder to write them there."""

import json
import sys
from pathlib import Path

from boltzgrid_node.algorithms.bbdrd import Bbdrd
from boltzgrid_node.standalone.status import Status
from boltzgrid_node.testbed.external import Credentials, DeviceReading, Setpoint
from boltzgrid_node.wire.codec import Codec


def schema_files() -> dict[str, str]:
    schemas = {
        "edge": Codec(Bbdrd.message_format(), None, boot="").adapter.json_schema(),
        "status": Status.model_json_schema(),
        "credentials": Credentials.model_json_schema(),
        "reading": DeviceReading.model_json_schema(),
        "setpoint": Setpoint.model_json_schema(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": json.dumps(dialect | schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in schema_files().items():
        (Path(sys.argv[1]) / name).write_text(text, encoding="utf-8")
