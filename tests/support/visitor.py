"""Somebody at the shared service's pages, without a browser: cookies, an Origin and a form's token."""

import httpx
from lxml import html


def page_of(answer):
    return html.fromstring(answer.text)


def words_of(answer):
    return " ".join(page_of(answer).find(".//main").text_content().split())


class Visitor(httpx.Client):
    def __init__(self, url, oidc=None):
        super().__init__(base_url=url, headers={"Origin": url}, trust_env=False, timeout=60)
        self._oidc = oidc
        self.csrf = ""

    def callback_for(self, account, path="/", **changes):
        """Goes as far as the provider's answer. `changes` are made to what the provider is asked."""
        asking = self.get(path)
        assert asking.status_code == 303, asking.text
        return self._oidc.sign_in(httpx.URL(asking.headers["location"]).copy_merge_params(changes), account)

    def sign_in(self, account):
        back = self.get(self.callback_for(account))
        assert back.status_code == 303, back.text
        return self.with_form_token()

    def with_form_token(self):
        self.csrf = page_of(self.get("/files")).xpath("//input[@name='csrf']/@value")[0]
        return self

    def submit(self, path, /, **fields):
        return self.post(path, data={"csrf": self.csrf} | fields)

    def upload(self, name, content):
        """Gives the artifact's path."""
        answer = self.post("/files", data={"csrf": self.csrf}, files={"file": (name, content)})
        assert answer.status_code == 303, answer.text
        return httpx.URL(answer.headers["location"]).params["uploaded"]
