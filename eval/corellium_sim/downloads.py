"""A stand-in for the web server that app packages are downloaded from."""

from typing import TYPE_CHECKING

from corellium_sim.formats.packages import build_apk, build_ipa

if TYPE_CHECKING:
    import httpx

DOWNLOAD_HOST = "example.com"


def download_transport() -> "httpx.AsyncBaseTransport":
    """Serves https://example.com/app.ipa and app.apk, and 404 for all else. It opens no connection."""
    import httpx  # not needed to serve a tenant, and slow to import

    builders = {"/app.ipa": build_ipa, "/app.apk": build_apk}

    def answer(request: httpx.Request) -> httpx.Response:
        found = request.url.host == DOWNLOAD_HOST and request.url.path in builders
        data = builders[request.url.path]() if found else b"The simulator has only app.ipa and app.apk"
        headers = {
            "content-type": "application/octet-stream" if found else "text/plain",
            "content-length": str(len(data)),
        }
        return httpx.Response(200 if found else 404, headers=headers, stream=httpx.ByteStream(data))

    return httpx.MockTransport(answer)
