"""The forms of an answer: JSON, a refusal, and a file to save."""

import json
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel
from starlette.responses import JSONResponse, Response

from photolode.workflows.outputs import file_name


class Json(JSONResponse):
    """In ASCII, which can also spell a file name that is no Unicode. pydantic's own encoder refuses those."""

    def render(self, content: Any) -> bytes:
        plain = content.model_dump() if isinstance(content, BaseModel) else content
        return json.dumps(plain, default=os.fspath, separators=(",", ":")).encode()


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    return Json({"detail": cause}, status, headers)


def attachment(stem: str, suffix: str) -> dict[str, str]:
    """The header that has a browser save the answer, and never show it."""
    return {
        "content-disposition": f"attachment; filename*=utf-8''{quote(file_name(stem) + file_name(suffix))}"
    }
