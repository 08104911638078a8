"""The pages, on two replicas behind one URL, with a real provider."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import os
import re
import socket
from dataclasses import replace
from urllib.parse import quote

import httpx
import psycopg
import pytest

from corellium_mcp._team import Team
from corellium_mcp.web._app import pages
from corellium_mcp.web._file_pages import FILES_A_PAGE
from corellium_mcp.web._run_pages import RUNS_A_PAGE
from tests.support.browser import chromium, eventually
from tests.support.oidc import oidc_provider
from tests.support.team import connect
from tests.support.visitor import Visitor, page_of, words_of

pytestmark = pytest.mark.anyio

ACCESS = '[[group]]\nname = "testers"\n'
ACCOUNTS = {f"person-{number}": ["testers"] for number in range(60)} | {
    "outsider": ["sales"],
    "robot": ["ci"],
}
MARKUP = "<script>document.title='ran'</script><img src=x>"
PUBLIC = {"/sign-in", "/callback", "/signed-out", "/style.css"}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def oidc(tmp_path_factory):
    with oidc_provider(tmp_path_factory.mktemp("oidc"), ACCOUNTS) as provider:
        yield provider


@pytest.fixture(scope="module")
def team(deploy, sim, oidc, postgres):
    settings = {"database_url": postgres.create_database(), "max_person_bytes": "32MiB"}
    with deploy(replicas=2, access=ACCESS, environment=oidc.env(), start=False, **settings) as team:
        oidc.add_pages(team.url, "https://mcp.example.com")
        team.start()
        yield team


@pytest.fixture
def visitor(team, oidc):
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(Visitor(team.url, oidc))


class Somebody:
    """A new person, with their pages and their MCP client."""

    def __init__(self, team, oidc, pages, enrolled):
        self.member = team.member(f"person-{next(_numbers)}", enrolled=enrolled)
        self.pages = pages.sign_in(self.member.subject)
        self.bearer = oidc.mint(self.member.subject, team.mcp_url, client_id="an-editor")
        self._team = team

    async def run(self, code=None, **arguments):
        async with connect(self._team, self.bearer) as client:
            return await client.run(code, **arguments)

    async def held(self, *devices):
        """A run that deletes them one by one: its page's path, and its first question's id."""
        calls = (f"await corellium.del('/v1/instances/{device.id}').catch(() => {{}});" for device in devices)
        path = f"/runs/{(await self.run(''.join(calls), allow_destructive=True))['run_id']}"
        return path, self.question(path)

    def question(self, path, after=None):
        def look():
            return set(page_of(self.pages.get(path)).xpath("//input[@name='question']/@value")) - {after}

        return eventually(look).pop()

    def ended(self, path):
        def look():
            return "Cancel the run" not in (words := words_of(self.pages.get(path))) and words

        return eventually(look)

    @property
    def audited(self):
        records = json.loads(self._team.command("audit", "show", "--json").stdout)
        return [record for record in records if record.get("person") == self.member.subject]


@pytest.fixture
def somebody(team, oidc, visitor):
    return lambda enrolled=True: Somebody(team, oidc, visitor(), enrolled)


@pytest.fixture
def device(sim):
    return lambda name="spare": sim.tenant.add_device(name, "Research", state="off")


def is_deleted(sim, device):
    return any(each.method == "DELETE" and device.id in each.path for each in sim.tenant.requests)


def sql(team, query, *values):
    with psycopg.connect(team.environment["CORELLIUM_DATABASE_URL"]) as db:
        cursor = db.execute(query, values)
        return cursor.description and cursor.fetchall()


@contextlib.asynccontextmanager
async def in_this_process(settings, demo=False):
    """Closed, but never started: the pages need none of its upkeep."""
    async with contextlib.AsyncExitStack() as stack:
        yield stack.push_async_exit(Team(settings, demo=demo))


@contextlib.asynccontextmanager
async def another_replica(team, *, demo=False, **changes):
    """With other settings."""
    settings = team.settings
    async with in_this_process(replace(settings, team=replace(settings.team, **changes)), demo) as here:
        url, transport = here.settings.team.public_url, httpx.ASGITransport(pages(here))
        async with httpx.AsyncClient(transport=transport, base_url=url, headers={"Origin": url}) as client:
            yield client


@contextlib.contextmanager
def access(team, text):
    team.access_file.write_text(text)
    try:
        yield
    finally:
        team.access_file.write_text(ACCESS)


# Signing in


def test_a_sign_in_begun_on_one_replica_ends_on_another_and_holds_on_both(team, visitor):
    browser, (one, other) = visitor(), team.replicas
    back = browser.callback_for("person-59", f"{one.url}/files?start=0")
    answer = browser.get(back.copy_with(port=other.port))
    assert answer.headers["location"] == f"{team.url}/files?start=0"
    assert list(browser.cookies) == ["corellium-session"]
    for replica in team.replicas:
        assert "person-59@example.com" in browser.get(f"{replica.url}/").text
    assert browser.get(back).status_code == 400


@pytest.mark.parametrize(
    "path", ["/files///example.com", "/files/%5Cexample.com?a=%0d%0ab", "/?next=//example.com"]
)
def test_a_sign_in_returns_to_this_site(team, visitor, path):
    browser = visitor()
    location = browser.get(browser.callback_for("person-59", path)).headers["location"]
    assert re.fullmatch(rf"{re.escape(team.url)}/[\w/%?=.]*", location)


def test_two_tabs_sign_in_at_once(visitor):
    browser = visitor()
    tabs = {path: browser.callback_for("person-59", path) for path in ("/files", "/token")}
    assert all(browser.get(back).headers["location"].endswith(path) for path, back in tabs.items())


@pytest.mark.parametrize(
    ("account", "changes", "status", "words"),
    [
        ("person-59", {"state": "0" * 32}, 400, "did not begin in this browser"),
        ("person-59", {"nonce": "another"}, 400, "issued for another sign-in"),
        ("person-59", {"code_challenge": "A" * 43}, 400, "did not take the code"),
        ("unknown", {}, 400, "access_denied"),
        ("outsider", {}, 403, "None of your groups"),
    ],
)
def test_a_wrong_sign_in_gives_no_session(visitor, account, changes, status, words):
    browser = visitor()
    answer = browser.get(browser.callback_for(account, **changes))
    assert (answer.status_code, words in words_of(answer)) == (status, True)
    assert "corellium-session" not in browser.cookies


def test_a_callback_signs_in_no_other_browser(visitor):
    assert visitor().get(visitor().callback_for("person-59")).status_code == 400


def test_groups_may_be_in_the_userinfo_alone(team, oidc, visitor):
    with oidc.changed(userinfo_only=True):
        assert "Your grouptesters" in words_of(visitor().sign_in("person-59").get("/"))


def test_signing_out_ends_a_copy_of_the_cookie_too(team, somebody, visitor):
    browser, copy = somebody().pages, visitor()
    copy.cookies.update(browser.cookies)
    assert copy.get("/").status_code == 200
    with access(team, '[[group]]\nname = "others"\n'):
        assert browser.get("/").status_code == 403
        assert browser.submit("/sign-out").headers["location"] == "/signed-out"
    assert "You are signed out" in words_of(browser.get("/signed-out"))
    assert [copy.get(f"{replica.url}/").status_code for replica in team.replicas] == [303, 303]
    assert "prompt=login" in browser.get("/sign-in").headers["location"]


def test_the_home_page_follows_the_access_file(team, somebody):
    browser = somebody(enrolled=False).pages
    words = words_of(browser.get("/"))
    assert (
        team.mcp_url in words and "Held until you approve" in words and "enter your Corellium token" in words
    )
    with access(team, f'{ACCESS}read_only = true\nprojects = ["Research"]\n'):
        assert re.search("Projects Research WritesNone", words_of(browser.get("/")))


def test_another_sessions_row_makes_nobody_its_owner(team, somebody):
    browsers = somebody().pages, somebody().pages
    own, other = (hashlib.sha256(each.cookies["corellium-session"].encode()).hexdigest() for each in browsers)
    sql(
        team,
        "UPDATE sessions SET sealed = (SELECT sealed FROM sessions WHERE id = %s) WHERE id = %s",
        other,
        own,
    )
    assert [each.get("/").status_code for each in browsers] == [303, 200]


async def test_a_session_outlasts_a_rotation_but_not_its_key_or_its_hour(team, somebody, monkeypatch):
    cookies, old = somebody().pages.cookies, team.settings.team.secret_key

    async def status(**changes):
        async with another_replica(team, **changes) as client:
            client.cookies.update(cookies)
            return (await client.get("/token")).status_code

    assert await status(secret_key="n" * 32, other_secret_key=old) == 200
    assert await status(secret_key="n" * 32) == 303
    monkeypatch.setattr("corellium_mcp.web._sessions.SESSION_SECONDS", 0)
    await asyncio.sleep(1)  # A seal counts whole seconds.
    assert await status() == 303


async def test_cookies_under_https(team, oidc):
    async with another_replica(team, public_url="https://mcp.example.com") as client:
        asking = await client.get("/token")
        back = await client.get(oidc.sign_in(asking.headers["location"], "person-59"))
        assert (await client.get(back.headers["location"])).status_code == 200
    cookies = [*asking.headers.get_list("set-cookie"), *back.headers.get_list("set-cookie")]
    assert len(cookies) == 3
    for cookie in cookies:
        assert cookie.startswith("__Host-") and "Domain" not in cookie
        assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/"} <= set(cookie.split("; "))


async def test_the_demo_needs_no_sign_in_and_still_takes_only_its_own_forms(team):
    async with another_replica(team, demo=True, issuer=None, client_id=None, access_file=None) as client:
        shown = await client.get("/token")
        assert "Do not enter a real one" in words_of(shown)
        form = {"csrf": page_of(shown).xpath("//input[@name='csrf']/@value")[0]}
        assert (await client.post("/token/remove")).status_code == 403
        assert (await client.post("/token/remove", data=form, headers={"Origin": "null"})).status_code == 403
        assert (await client.post("/token/remove", data=form)).status_code == 303


# Every route


async def test_no_route_serves_a_stranger_a_bearer_token_a_forged_form_or_another_person(
    team, oidc, sim, somebody, visitor, device
):
    owner, other, spare = somebody(), somebody(), device("private-device")
    run, question = await owner.held(spare)
    run_id, file = run.removeprefix("/runs/"), owner.pages.upload("private.apk", b"private bytes")
    # For each route: a path, a form, and what another person gets.
    requests = {
        ("GET", "/"): ("/", {}, 200),
        ("GET", "/runs"): ("/runs?before=99999999999", {}, 200),
        ("GET", "/runs/{run_id}"): (run, {}, 404),
        ("POST", "/runs/{run_id}/answer"): (f"{run}/answer", {"question": question, "answer": "yes"}, 404),
        ("POST", "/runs/{run_id}/cancel"): (f"{run}/cancel", {}, 404),
        ("GET", "/token"): (f"/token?for={owner.member.id[:12]}", {}, 403),
        ("POST", "/token"): (f"/token?for={owner.member.id[:12]}", {"token": other.member.token}, 303),
        ("POST", "/token/remove"): ("/token/remove", {}, 303),
        ("GET", "/files"): (f"/files?uploaded={file}", {}, 200),
        ("POST", "/files"): ("/files", {}, 400),
        ("POST", "/files/remove"): ("/files/remove", {"path": file}, 404),
        ("GET", "/files/{path:path}"): (f"/files/{file}", {}, 404),
        ("POST", "/files/{path:path}"): (f"/files/{file}", {}, 404),
        ("POST", "/sign-out"): ("/sign-out", {}, 303),
    }
    async with in_this_process(team.settings) as here:
        routes = {(method, route.path) for route in pages(here).routes for method in route.methods - {"HEAD"}}
    assert routes == requests.keys() | {("GET", path) for path in PUBLIC}

    folder = file.partition("/")[0]
    assert other.pages.submit("/files/remove", run=folder).status_code == 404
    assert "private" not in other.pages.get("/files", params={"run": folder}).text
    stranger, model, unknown = visitor(), visitor(), other.pages.get("/runs/20260101-000000-00000000").text
    model.headers["Authorization"] = f"Bearer {owner.bearer}"
    model.cookies["corellium-session"] = owner.bearer
    token = sql(team, "SELECT sealed FROM tokens WHERE person = %s", owner.member.id)
    for (method, route), (path, fields, status) in requests.items():
        form = {"data": fields | {"csrf": owner.pages.csrf}} if method == "POST" else {}
        for nobody in (stranger, model):
            answer = nobody.request(method, path, **form)
            if method == "GET":
                assert answer.headers["location"].startswith(oidc.issuer), route
            else:
                assert answer.status_code == (303 if route == "/sign-out" else 403), route
        if method == "POST":
            without_origin = owner.pages.build_request(method, path, **form)
            del without_origin.headers["Origin"]
            forged = [
                owner.pages.send(without_origin),
                owner.pages.post(path, data=fields),
                owner.pages.post(path, data=fields | {"csrf": other.pages.csrf}),
                owner.pages.post(path, data=fields | {"csrf": "é"}, files={"file": ("forged.apk", b"x")}),
                *(owner.pages.post(path, **form, headers={"Origin": each}) for each in ("null", oidc.issuer)),
            ]
            assert {each.status_code for each in forged} == {403}, route
        answer = other.pages.submit(path, **fields) if method == "POST" else other.pages.get(path)
        assert answer.status_code == status, route
        assert not re.search(f"private|{run_id}|{owner.member.subject}@", answer.text), route
        assert status != 404 or answer.text == unknown, route
        assert "frame-ancestors 'none'" in answer.headers["content-security-policy"], route
        assert answer.headers["cache-control"] == "no-store", route

    assert sql(team, "SELECT sealed FROM tokens WHERE person = %s", owner.member.id) == token != []
    assert "you have 1 file," in words_of(owner.pages.get("/files"))
    assert owner.pages.get(f"/files/{file}").content == b"private bytes"
    assert owner.question(run) == question and not is_deleted(sim, spare)
    assert owner.pages.submit(f"{run}/cancel").status_code == 303
    assert "Statuscancelled" in owner.ended(run).replace(" ", "") and not is_deleted(sim, spare)


@pytest.mark.parametrize(
    "path",
    ["/nowhere", "/runs/", "/runs/%00", "/runs?before=nan", "/files?start=-1", "/files/%00/%00", "/files/a"],
)
def test_a_wrong_address_is_a_plain_404(visitor, path):
    answer = visitor().sign_in("person-59").get(path)
    assert (answer.status_code, words_of(answer)[:9]) == (404, "Not found")


# The token


async def test_a_token_is_checked_used_never_shown_and_removed(team, sim, somebody):
    person, script = somebody(enrolled=False), "return (await corellium.get('/v1/projects')).length > 0"
    link = re.search(r"http\S+", (await person.run(script))["error"])[0]
    assert sim.origin in words_of(person.pages.get(link))
    assert "This link is for somebody else" in words_of(somebody().pages.get(link))
    for wrong, words in [
        ("not-the-token", "refuses this token"),
        ("not-the token", "a space"),
        ("", "no token"),
    ]:
        answer = person.pages.submit("/token", token=wrong)
        assert (answer.status_code, words in words_of(answer), "not-the" in answer.text) == (400, True, False)
    assert person.pages.submit("/token", token="x" * 200_000).status_code == 413
    assert person.pages.submit("/token", token=f" {person.member.token}\n").status_code == 303
    shown = person.pages.get("/token")
    assert "Your token is stored" in words_of(shown)
    assert (await person.run(script))["result"] and sim.tenant.requests_with(person.member.token)
    assert person.member.token not in shown.text + "".join(replica.log for replica in team.replicas)
    person.pages.submit("/token/remove")
    assert link in (await person.run(script))["error"]


def test_a_group_that_shares_a_token_enters_none(team, sim, visitor, tmp_path):
    (tmp_path / "token").write_text(sim.token)
    with access(team, f'[[group]]\nname = "ci"\ntoken_file = "{tmp_path}/token"\n'):
        browser = visitor().sign_in("robot")
        assert "You need none of your own" in words_of(shown := browser.get("/token"))
        assert not page_of(shown).xpath("//input[@name='token']")
        assert browser.submit("/token", token=sim.token).status_code == 409


# Runs


async def test_an_answer_counts_for_the_question_that_was_shown(sim, somebody, device):
    person, spares = somebody(), [device(f"spare-{number}") for number in range(4)]
    run, first = await person.held(*spares)
    assert "Waiting for your answer Delete device spare-0" in words_of(person.pages.get("/"))
    assert not page_of(person.pages.get(run)).xpath("//meta[@http-equiv]")
    assert person.pages.submit(f"{run}/answer", question=first, answer="maybe").status_code == 400
    assert person.pages.submit(f"{run}/answer", question=first, answer="no").status_code == 303
    second = person.question(run, after=first)
    for stale in (first, "", "\0"):
        assert person.pages.submit(f"{run}/answer", question=stale, answer="yes").status_code == 409
    person.pages.submit(f"{run}/answer", question=second, answer="yes")
    person.pages.submit(f"{run}/answer", question=person.question(run, after=second), answer="rest")
    words = person.ended(run)
    assert [is_deleted(sim, each) for each in spares] == [False, True, True, True]
    assert re.search(
        "Changes DELETE.* Blocked .*said no.* Approvals .*answerno.*answeryes.*to the rest", words
    )
    assert "Clientan-editor" in words


async def test_a_running_run_refreshes_until_it_is_cancelled(somebody):
    person = somebody()
    run = f"/runs/{(await person.run('await new Promise((r) => setTimeout(r, 1e5))', wait_ms=1))['run_id']}"
    assert page_of(person.pages.get(run)).xpath("//meta[@http-equiv='refresh']")
    person.pages.submit(f"{run}/cancel")
    assert "The run was cancelled" in person.ended(run)
    assert not page_of(person.pages.get(run)).xpath("//meta[@http-equiv]")


async def test_what_is_cut_says_so_and_the_script_is_whole(somebody):
    person = somebody()
    script = f"""// {"long " * 20_000}\u202e\u200b end
        for (let n = 0; n < {FILES_A_PAGE + 5}; n++) await artifacts.save(`file-${{n}}.txt`, "x");
        for (let n = 0; n < 3000; n++) console.log("line", n);
        return Array.from({{ length: 9000 }}, (_, n) => `row ${{n}}`);"""
    run_id = (await person.run(script))["run_id"]
    shown = person.pages.get(f"/runs/{run_id}")
    assert script.replace("\u202e\u200b", r"\u{202e}\u{200b}") in page_of(shown).xpath("//pre/text()")
    assert re.search(f"This record is cut.* only the newest {FILES_A_PAGE}.*lines cut", words_of(shown))
    assert len(person.pages.get(f"/files/{run_id}/reply.json").json()["result"]) == 9000

    newest = page_of(person.pages.get("/files", params={"run": run_id}))
    older = page_of(person.pages.get(newest.xpath("//a[.='Older files']/@href")[0]))
    paths = [path for page in (newest, older) for path in page.xpath("//input[@name='path']/@value")]
    assert len(paths) == len(set(paths)) == FILES_A_PAGE + 6
    person.pages.submit("/files/remove", run=run_id)
    assert "They have been removed" in words_of(person.pages.get(f"/runs/{run_id}"))


async def test_paging_leaves_out_no_run(team, somebody):
    person = somebody()
    run_id = (await person.run("return 1"))["run_id"]
    copies = (
        "INSERT INTO runs (id, audience, started, reply) SELECT 'copy-' || n, audience, started - n / 7.0, reply "
        "FROM runs, generate_series(1, %s) AS n WHERE id = %s"
    )
    sql(team, copies, 2 * RUNS_A_PAGE, run_id)
    seen, following = [], ["/"]
    while following:
        page = page_of(person.pages.get(following[0]))
        seen += page.xpath("//li//a/@href")
        following = page.xpath("//a[.='Older runs']/@href")
    assert seen == [f"/runs/{run_id}", *(f"/runs/copy-{n + 1}" for n in range(2 * RUNS_A_PAGE))]


# Files


async def test_an_upload_reaches_a_script_and_comes_back_as_an_attachment(somebody):
    person, content = somebody(), os.urandom(3 << 20) + b"\r\n--\r\n"
    path = person.pages.upload("../wallet ü;#%41\u202e.apk", content)
    digest = hashlib.sha256(content).hexdigest()
    shown = person.pages.get("/files", params={"uploaded": path})
    assert re.search(f"Give the model this path: .*{digest}.*3.0 MiB of 32.0 MiB", words_of(shown))
    given = page_of(shown).xpath("//*[@role='status']//code/text()")[0]
    listed = await person.run(f"return (await artifacts.list()).find((a) => a.path == {json.dumps(given)})")
    assert listed["result"]["sha256"] == digest
    answer = person.pages.get(page_of(shown).xpath("//li//a/@href")[0])
    assert answer.content == content
    assert re.fullmatch(
        r"attachment; filename\*=UTF-8''[\w%.-]+", answer.headers["content-disposition"], re.ASCII
    )
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["x-content-type-options"] == "nosniff"
    assert answer.headers["content-security-policy"].startswith("sandbox;")
    person.pages.submit("/files/remove", path=page_of(shown).xpath("//input[@name='path']/@value"))
    assert person.pages.get(f"/files/{quote(path)}").status_code == 404


def multipart(*parts, end=b"--edge--\r\n"):
    return (
        b"".join(b"--edge\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % part for part in parts) + end
    )


def test_an_upload_that_is_cut_short_malformed_or_too_large_leaves_nothing(somebody):
    browser = somebody().pages
    csrf, file = (b'name="csrf"', browser.csrf.encode()), (b'name="file"; filename="a.apk"', b"x" * 9000)
    for body, status in [
        (multipart(csrf, file, end=b""), 400),
        (multipart(csrf, (b'name="file"; filename=""', b"")), 400),
        (multipart(file, csrf), 403),
        (b"", 403),
        (b"--edge\r\nno header\r\n\r\n", 400),
        (multipart(csrf, (file[0], bytes(33 << 20))), 413),
    ]:
        answer = browser.post(
            "/files", content=body, headers={"Content-Type": "multipart/form-data; boundary=edge"}
        )
        assert answer.status_code == status, words_of(answer)
    assert "you have 0 files" in words_of(browser.get("/files"))


def test_an_upload_is_stored_as_it_arrives_and_a_broken_one_goes(team, somebody):
    browser, megabytes = somebody().pages, 20
    file = (b'name="file"; filename="a.apk"', bytes(megabytes << 20))
    body = multipart((b'name="csrf"', browser.csrf.encode()), file, end=b"")
    headers = {
        "Host": team.url.removeprefix("http://"),
        "Origin": team.url,
        "Cookie": f"corellium-session={browser.cookies['corellium-session']}",
        "Content-Type": "multipart/form-data; boundary=edge",
        "Content-Length": len(body) + 100,
    }

    def is_stored():
        with contextlib.suppress(FileNotFoundError):
            return any(each.stat().st_size > 10 << 20 for each in (team.folder / "artifacts").rglob("*"))

    eventually(lambda: is_stored() is False)
    with socket.create_connection(("127.0.0.1", team.replicas[0].port)) as connection:
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        connection.sendall(f"POST /files HTTP/1.1\r\n{head}\r\n".encode() + body)
        eventually(is_stored)
    eventually(lambda: is_stored() is False)
    assert "you have 0 files" in words_of(browser.get("/files"))


async def test_a_sealed_file_takes_a_click_and_an_audit_record(team, somebody):
    person = somebody()
    reply = await person.run("""const [project] = await corellium.get("/v1/projects");
        await corellium.get(`/v1/projects/${project.id}/vpnconfig/ovpn`);""")
    [sealed] = reply["artifacts"]
    [link] = page_of(person.pages.get(f"/runs/{reply['run_id']}")).xpath("//li[.//span='sealed']//a/@href")
    assert "holds a credential" in words_of(person.pages.get(link))
    sql(team, "ALTER TABLE audit ADD CONSTRAINT full_up CHECK (false) NOT VALID")
    try:
        refused = person.pages.submit(link)
    finally:
        sql(team, "ALTER TABLE audit DROP CONSTRAINT full_up")
    assert (refused.status_code, "audit log cannot be written" in words_of(refused)) == (503, True)
    assert hashlib.sha256(person.pages.submit(link).content).hexdigest() == sealed["sha256"]
    person.pages.submit("/files/remove", path=sealed["path"])
    # The refused download leaves an `undone`, whenever its replica next writes.
    *_, download, removed = [record for record in person.audited if record["event"] != "undone"]
    assert (download["event"], download["file"], download["client"]) == ("download", sealed["path"], "pages")
    assert (removed["event"], removed["bytes"]) == ("removed", sealed["bytes"])


# Outages


async def test_what_is_down_gives_a_plain_503(team, oidc, somebody, visitor, postgres):
    browser, newcomer = somebody().pages, visitor()
    path, back = browser.upload("lost.apk", b"bytes"), newcomer.callback_for("person-59")
    answers = {}
    with oidc.changed(down=True):
        answers["sign-in provider"] = newcomer.get(back)
        assert browser.get("/").status_code == 200
    folder = team.folder / "artifacts"
    folder.rename(away := folder.with_name("away"))
    try:
        answers["storage"] = browser.get(f"/files/{path}")
    finally:
        away.rename(folder)
    with postgres.stopped():
        answers["database"] = browser.get("/")
    for part, answer in answers.items():
        assert (answer.status_code, part in words_of(answer)) == (503, True)
        assert not re.search(r"Traceback|127\.0\.0\.1|/tmp/", answer.text)
    eventually(lambda: all(browser.get(f"{replica.url}/").status_code == 200 for replica in team.replicas))


# A real browser


async def test_chromium_from_sign_in_to_an_approval(team, sim, somebody, device, tmp_path):
    person, spare = somebody(enrolled=False), device(MARKUP)
    (app := tmp_path / "<img src=x>.html").write_text(MARKUP)

    def is_inert_and_fits():
        return tab.value("""!document.querySelector("script, img") && document.title != "ran"
            && document.documentElement.scrollWidth <= 375 && getComputedStyle(document.body).marginTop == "0px"
        """)

    with chromium(tmp_path) as tab:
        tab.resize(375)
        tab.open(f"{team.url}/token?for={person.member.id[:12]}")
        tab.fill("[name=account]", person.member.subject)
        tab.follow("Sign in")
        tab.fill("#token", person.member.token)
        tab.follow("Save token")
        assert "Your token is stored" in tab.text and is_inert_and_fits()
        assert "corellium" not in tab.value("document.cookie")

        tab.follow("Files")
        tab.choose("#file", app)
        tab.follow("Upload")
        assert "Give the model this path" in tab.text and is_inert_and_fits()
        tab.click(name := tab.value("document.querySelector('li a').innerText"))
        assert eventually(lambda: list(tab.downloads.glob("*.html")))[0].read_text() == MARKUP
        assert name in tab.text and is_inert_and_fits()

        script = f"""const name = {json.dumps(MARKUP)};
            console.log(name); await artifacts.save(name, name);
            await corellium.del("/v1/instances/{spare.id}"); throw new Error(name);"""
        run = f"/runs/{(await person.run(script, allow_destructive=True))['run_id']}"
        person.question(run)
        tab.follow("Runs")
        assert is_inert_and_fits()
        tab.follow(question := f"Delete device {MARKUP} in Research?")
        assert question in tab.text and is_inert_and_fits() and not is_deleted(sim, spare)
        tab.follow("Approve")
        tab.wait_for("document.querySelector('.status.failed')")
        assert is_deleted(sim, spare) and tab.text.count(MARKUP) >= 4 and is_inert_and_fits()

        tab.follow("Sign out")
        assert "You are signed out" in tab.text and tab.violations == []
