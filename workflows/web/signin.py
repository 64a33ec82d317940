"""How a request shows the token. A program sends it; a browser trades it for a cookie and a key.

A browser sends a host's cookies to all of its ports, so another user's server on this machine may be given
ours. The cookie therefore opens only the empty pages. The API also wants the key, which the pages keep in
`localStorage`, where no other port can read it. Neither tells the token.
"""

import secrets
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from photolode.workflows.web import TOKEN_VARIABLE, tokens
from photolode.workflows.web.replies import refusal

_PAGE = Path(__file__).with_name("signin.html")
_YEAR = 365 * 86_400


class SignIn:
    def __init__(self, token: str) -> None:
        self.realm = tokens.derived(token, "realm")[:12]  # no secret; it tells one collection from another
        self._token, self._cookie_name = token, f"photolode-{self.realm}"
        self._cookie, self._key = tokens.derived(token, "cookie"), tokens.derived(token, "key")

    def instead(self, request: Request, is_page: bool) -> Response | None:
        """None for a request that may go on."""
        if is_page and request.method in ("GET", "HEAD") and "token" in request.query_params:
            if _same(request.query_params["token"].strip(), self._token):
                return self._welcome(request)
            return self._refusal(request, is_page)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        cookie = request.cookies.get(self._cookie_name, "")
        key = request.headers.get("photolode-key") or request.query_params.get("key", "")
        if _same(bearer if scheme.lower() == "bearer" else cookie, self._token):
            return None
        if _same(cookie, self._cookie) and (is_page or _same(key, self._key)):
            return None
        return self._refusal(request, is_page)

    def _welcome(self, request: Request) -> Response:
        """Take the token out of the address, where it would be copied with every link."""
        address = f"/{quote(request.scope['path'].lstrip('/'))}?{urlencode(_parameters(request))}".rstrip("?")
        # A program that follows the printed address runs no script, and visits no other user's server.
        is_browser = "text/html" in request.headers.get("accept", "")
        response = RedirectResponse(f"{address}#key={self._key}" if is_browser else address, 303)
        response.set_cookie(
            self._cookie_name,
            self._cookie if is_browser else self._token,
            _YEAR,
            httponly=True,
            secure=request.scope["scheme"] == "https",
        )
        return response

    def _refusal(self, request: Request, is_page: bool) -> Response:
        headers = {"www-authenticate": f'Bearer realm="{self.realm}"'}
        if challenge := request.headers.get(tokens.CHALLENGE):
            headers[tokens.PROOF] = tokens.proof(self._token, challenge, *request.scope["server"])
        if not is_page:
            cause = (
                "this server needs its token, which is in the address that `photolode serve` printed and in "
                f"the collection's file `token`; set {TOKEN_VARIABLE} to it, or send it as "
                "`Authorization: Bearer TOKEN`"
            )
            return refusal(401, cause, headers)
        page = Template(_PAGE.read_text("utf-8")).substitute(
            title="That is not this server's token" if request.query_params.get("token") else "Sign in",
            parameters="".join(
                f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'
                for name, value in _parameters(request)
            ),
        )
        return HTMLResponse(page, 401, headers)


def _parameters(request: Request) -> list[tuple[str, str]]:
    return [(name, value) for name, value in request.query_params.multi_items() if name != "token"]


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
