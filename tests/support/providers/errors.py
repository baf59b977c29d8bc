"""Each provider's form of an error."""

from aiohttp import web

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class Rejected(Exception):
    def __init__(self, message, param=None, code=None, status=400):
        super().__init__(message)
        self.message, self.param, self.code, self.status = message, param, code, status


def openai_error(status, message, code=None, param=None, **headers):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": param, "code": code}
    return web.json_response({"error": error}, status=status, headers=headers)


def anthropic_error(status, message, code=None, **headers):
    """`code` is for the likes of `enforced_spend_limit_reached`."""
    return web.json_response(anthropic_body(status, message, code), status=status, headers=headers)


def anthropic_body(status, message, code=None):
    usual = "api_error" if status >= 500 else "invalid_request_error"
    error = {"type": _ANTHROPIC_TYPES.get(status, usual), "message": message}
    if code:
        error["details"] = {"error_code": code}
    return {"type": "error", "error": error, "request_id": "req_1"}
