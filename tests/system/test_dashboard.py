"""The dashboard, its API and its metrics, against running jobs and in real Chromium."""

import contextlib
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from tailrace.client.dashboard import open_dashboard
from tailrace.common.messages import DashboardLink
from tailrace.jobmanager.web.listener import MOST_ARRIVING
from tests.support.browser import call, chromium
from tests.support.commands import PATIENCE_S, ROOT, TAILRACE, ended, eventually, finish, processes, start, start_sql
from tests.support.standing import StandingCluster
from tests.support.tools import TOOLS

JOB_NAME = '<img src=x onerror="document.title=1"> \\ "\n{a="b"} 1'
TABLE = "</li><script>alert(1)</script>"
LATE = f"""
CREATE TABLE `{TABLE}` (k INT, t TIMESTAMP_LTZ(3), WATERMARK FOR t AS t) WITH (
  'connector' = 'datagen', 'rows-per-second' = '200', 'fields.t.max-past' = '5 s');
CREATE TABLE counts (n BIGINT) WITH ('connector' = 'print');
INSERT INTO counts SELECT COUNT(*) FROM TUMBLE(TABLE `{TABLE}`, DESCRIPTOR(t), INTERVAL '1' SECOND)
GROUP BY window_start, window_end;
"""
NUMBERS = """
CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20', 'fields.n.min' = '9');
CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole');
"""
PLAIN = NUMBERS + "INSERT INTO nowhere SELECT n FROM numbers;"
FAILING = (
    NUMBERS + "INSERT INTO nowhere SELECT CAST('<b>pg://me:hunter2@db/' || CAST(n AS STRING) AS INT) FROM numbers;"
)
BRANCH = """INSERT INTO nowhere SELECT COUNT(*) FROM numbers a JOIN (SELECT DISTINCT MOD(n, {0}) m FROM numbers) b
ON a.n = b.m GROUP BY m;"""
STUCK = f"""
import time
from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.table.udf import udf
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.create_temporary_function("pause", udf(lambda n: time.sleep(600), result_type="BIGINT", name="wait"))
for statement in {NUMBERS!r}.split(";")[:-1]:
    env.execute_sql(statement)
env.execute_sql("INSERT INTO nowhere SELECT pause(n) FROM numbers")
"""
WIDE = f"{NUMBERS} EXECUTE STATEMENT SET BEGIN {''.join(map(BRANCH.format, range(2, 9)))} END;"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with StandingCluster(tmp_path_factory.mktemp("dashboard")) as cluster:
        cluster.process = cluster.job_manager("--rest-port", "0", "--rest-allowed-hosts", "streams.example")
        cluster.task_manager(3)
        cluster.link = open_dashboard(cluster.client, {})
        yield cluster


@pytest.fixture(scope="module")
def late_job(cluster):
    options = ["-D", f"pipeline.name={JOB_NAME}", "-D", "execution.checkpointing.interval=1s"]
    job = cluster.submit(LATE, "-p", "2", *options)
    eventually(lambda: (call(cluster.link, f"/api/jobs/{job}")[1]["report"] or {}).get("findings"))
    return job


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    """It must raise no error, break no rule of the content policy, and ask for nothing from elsewhere."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page, faults, requests = context.new_page(), [], []
        page.set_default_timeout(PATIENCE_S * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("console", lambda said: said.text.startswith("Failed to load") or faults.append(said.text))
        page.on("request", lambda request: requests.append(request))
        page.picture = lambda name: page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        yield page
    assert not faults
    assert {urlsplit(request.url).hostname for request in requests} == {"127.0.0.1"}
    assert not any(request.headers.get("referer") for request in requests)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_job_is_shown_live_with_its_finding_and_with_names_as_text(cluster, late_job, page):
    page.goto(cluster.command("dashboard"))
    expect(page.locator("#jobs")).to_contain_text("came too late")
    expect(page.locator("#task-managers")).to_contain_text(re.compile(r"2 of 3.* cores?.*MB of"))
    assert "token" not in page.url
    page.picture("overview")

    page.get_by_role("link", name="<img src=x").click()
    expect(page.locator("h1")).to_have_text(JOB_NAME)
    expect(page.locator("#diagnosis")).to_contain_text(re.compile("Rows come late.*would have kept them all"))
    source = page.locator("#operator-0 summary")
    expect(source).to_contain_text(f"read {TABLE}")
    expect(source).to_contain_text(re.compile(r"Watermark\d{4}-\d\d-\d\d \d\d:"))
    expect(page.locator("#checkpoints tbody")).to_contain_text("completed")
    expect(page.locator("#log")).to_contain_text("+I[")
    assert page.locator("main img, main script").count() == 0

    source.press("Enter")
    expect(source).not_to_have_text(source.text_content())
    expect(source).to_be_focused()
    expect(page.locator("#operator-0").get_by_label("Subtasks")).to_be_visible()
    page.locator("#diagnosis button").first.click()
    expect(page.locator("[data-troubled] .particulars").first).to_be_visible()
    page.picture("light")
    page.emulate_media(color_scheme="dark")
    page.picture("dark")
    page.set_viewport_size({"width": 380, "height": 800})
    page.picture("narrow")
    assert fits(page)


def test_the_page_asks_for_the_token(cluster, page):
    page.goto(cluster.link.url)
    for token, outcome in ("wröng ☃", "not this cluster's token"), (cluster.link.token, "Task managers"):
        page.picture("sign-in")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(outcome)


def test_the_buttons_take_a_savepoint_and_cancel_a_job_of_thirty_operators(cluster, page, tmp_path):
    job = cluster.submit(WIDE, "-p", "1")
    page.goto(cluster.command("dashboard", job))
    expect(page.locator("#diagnosis")).to_contain_text(re.compile(r"no output yet. So far join.* has taken \d"))
    expect(page.locator(".rails [data-flow=flowing]").first).to_be_attached()
    assert page.locator(".graph li").count() >= 30 and fits(page)
    page.picture("thirty")

    page.get_by_role("button", name="Take savepoint").press("Enter")
    page.keyboard.type("relative\n")
    expect(page.get_by_role("alert")).to_contain_text("must begin with /")
    page.picture("savepoint")
    directory = tmp_path / "<b>$(id); 'x' *"
    page.get_by_label("Directory").fill(str(directory))
    page.keyboard.press("Enter")
    savepoint = Path(page.locator("dialog .path").text_content())
    assert savepoint.parent == directory and finish(start([*TAILRACE, "inspect", savepoint], tmp_path))[0] == 0
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Cancel job").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_be_hidden()
    cluster.await_job(job, phase="RUNNING")
    page.get_by_role("button", name="Cancel job").click()
    page.locator("dialog").get_by_role("button", name="Cancel job").click()
    expect(page.locator("#heading .state")).to_have_text("cancelled")
    cluster.await_job(job, phase="CANCELLED")
    assert [call(cluster.link, f"/api/jobs/{job}/{act}", "POST")[0] for act in ("cancel", "savepoints")] == [409, 409]


def test_a_failure_is_shown_without_its_password(cluster, page):
    job = cluster.submit(FAILING, "-p", "1", "-D", "restart-strategy.type=none")
    page.goto(cluster.link.signed_in(job))
    expect(page.locator("#diagnosis")).to_contain_text(re.compile(r"has failed.*<b>pg://me:\*{6}@db", re.DOTALL))
    expect(page.locator("#errors")).to_be_visible()
    page.picture("failed")
    for path in ("/api/jobs", f"/api/jobs/{job}", f"/api/jobs/{job}/log"):
        assert "pg://me:" in (text := str(call(cluster.link, path))) and "hunter2" not in text


def test_a_function_that_blocks_is_pointed_out(cluster, page):
    (cluster.folder / "stuck.py").write_text(STUCK)
    cluster.command("run", "stuck.py", "--detach", "-p", "1", "-D", "pipeline.name=stuck")
    page.goto(cluster.command("dashboard", "stuck"))
    expect(page.locator("#diagnosis")).to_contain_text(re.compile("A worker is stuck.*perhaps in .*call wait"))
    page.picture("stuck")
    cluster.command("cancel", "stuck")


def test_promtool_accepts_the_metrics(cluster, late_job):
    _, text = call(cluster.link, "/metrics")
    check = [TOOLS / "prometheus/usr/bin/promtool", "check", "metrics"]
    checked = subprocess.run(check, input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    labels = rf'job_id="{late_job}",job_name="<img src=x onerror=\"document.title=1\"> \\ \"\n{{a=\"b\"}} 1"'
    assert f'tailrace_job_findings{{{labels},kind="late-rows"}} 1\n' in text
    assert re.search(r'^tailrace_operator_late_rows_total\{.*"window aggregate"\} [1-9]', text, re.MULTILINE)
    manual = (ROOT / "docs/dashboard.md").read_text()
    assert [name for name in re.findall(r"# TYPE tailrace_(\w+)", text) if f"`{name}`" not in manual] == []


def test_only_the_token_admits_and_only_from_the_right_place(cluster, late_job):
    link, cancel = cluster.link, f"/api/jobs/{late_job}/cancel"
    assert cluster.command("dashboard", "--token") == link.token
    for wrong in (None, "Bearer", "Bearer é", f"Bearer {link.token[:-1]}", f"Bearer {cluster.client.secret}"):
        assert call(link, f"/metrics?token={link.token}", Authorization=wrong)[0] == 401
        assert call(link, cancel, "POST", Authorization=wrong)[0] == 401
    for host in ("other.example", "localhost.other.example", "127.0.0.1@other.example", ""):
        assert call(link, "/", Host=host)[0] == call(link, cancel, "POST", Host=host)[0] == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", "http://localhost"):
        assert call(link, cancel, "POST", Origin=origin)[0] == 403
    assert call(link, cancel)[0] == 405
    assert call(link, "/api/jobs", Host="streams.example")[0] == 200
    assert call(link, "/api/jobs", Origin="https://streams.example")[0] == 200
    assert call(link, "/health", Authorization=None) == (200, {"status": "ok"})
    assert call(link, f"/api/jobs/{late_job}")[1]["state"] == "RUNNING"
    assert link.url in (shown := cluster.command("cluster", "status") + cluster.process.log.read_text())
    assert link.token not in shown


def test_bad_requests_are_refused(cluster, late_job):
    link, job = cluster.link, f"/api/jobs/{late_job}"
    for path in ("/../api.py", "/%2e%2e/api.py", "/api/jobs/unknown", f"{job}/"):
        assert call(link, path)[0] == 404
    assert call(link, f"{job}/log?start=-1")[0] == 400
    directories = [7, "a/b", "/a\0b", "/a\nb", "ftp://a/b", "/" + "a" * 2000, "/\ud800"]
    for body in ("[" * 9000, b'{"directory": "\xff"}', {"folder": "/"}, *({"directory": each} for each in directories)):
        assert call(link, f"{job}/savepoints", "POST", body)[0] == 400
    status, answer = call(link, f"{job}/savepoints", "POST", {"directory": str(cluster.secret_file)})
    assert status == 409 and "No savepoint was taken" in answer["error"]
    assert call(link, f"{job}/savepoints", "POST", **{"Content-Length": str(10**12)})[0] == 413
    assert call(link, f"{job}/savepoints", "POST", **{"Transfer-Encoding": "chunked"})[0] == 411
    assert call(link, "/", A="a" * 40_000, B="b" * 30_000)[0] == 413
    cluster.await_job(late_job, phase="RUNNING", restarts=0)


def test_slow_callers_are_dropped_and_keep_nobody_out(cluster, late_job):
    def is_dropped(caller):
        try:
            caller.sendall(b"a")
        except OSError:
            return True
        return False

    with contextlib.ExitStack() as stack:
        address = "127.0.0.1", urlsplit(cluster.link.url).port
        callers = [stack.enter_context(socket.create_connection(address)) for _ in range(5 * MOST_ARRIVING)]
        assert call(cluster.link, "/health")[0] == 200
        eventually(lambda: psutil.Process(cluster.process.pid).num_threads() < 2 * MOST_ARRIVING)
        eventually(lambda: is_dropped(callers[-1]))
    cluster.await_job(late_job, phase="RUNNING", restarts=0)
    assert "Traceback" not in cluster.process.log.read_text()


def test_clusters_share_a_machine_but_a_named_port_must_be_free(tmp_path):
    with contextlib.ExitStack() as stack:
        for name in "abc":
            (tmp_path / name).mkdir()
        first, second, third = (stack.enter_context(StandingCluster(tmp_path / name)) for name in "abc")
        first.job_manager()
        second.job_manager("--rest-token-file", "token")
        one, other = (open_dashboard(each.client, {}) for each in (first, second))
        assert one.url != other.url and other.token == (tmp_path / "b/token").read_text().strip()
        assert call(other, "/api/jobs") == (200, {"jobs": []})
        refused = third.job_manager("--rest-port", str(urlsplit(one.url).port))
        assert refused.wait(PATIENCE_S) and "The dashboard cannot listen on port" in refused.log.read_text()


def test_cluster_start_passes_its_options_on(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def tailrace(*words):
        return "".join(finish(start([*TAILRACE, *words], tmp_path))[1:])

    assert "Nothing is running" in tailrace("dashboard")
    try:
        said = tailrace("cluster", "start", "--rest-port", "0", "--rest-token-file", "token")
        link = DashboardLink(re.search(r"http://\S+", said)[0], (tmp_path / "token").read_text().strip())
        assert tailrace("dashboard").strip() == link.signed_in() and link.token not in said
        assert len(call(link, "/api/task-managers")[1]["task_managers"]) == 1
    finally:
        tailrace("cluster", "stop")


def test_an_embedded_cluster_has_no_port_until_it_is_asked(page, tmp_path):
    with ended(start_sql(PLAIN, tmp_path, "-p", "1", "-D", "pipeline.name=mine")) as client:
        assert "is running" in next(line for line in client.stderr if line.startswith("Job"))
        (job_manager,) = processes(client, "jobmanager.server")
        assert job_manager.net_connections("tcp") == []
        _, link, _ = finish(start([*TAILRACE, "dashboard", "mine", "--rest-port", "0"], tmp_path))
        page.goto(link)
        expect(page.locator("#diagnosis")).to_contain_text("finds nothing")
        page.get_by_role("button", name="Cancel job").click()
        page.locator("dialog").get_by_role("button", name="Cancel job").click()
        assert "cancelled" in finish(client)[2]
    expect(page.locator("#connection")).to_contain_text("does not answer")
    page.picture("gone")


def test_a_program_asks_for_the_dashboard_with_rest_port(tmp_path):
    program = f"""
from tailrace.table import EnvironmentSettings, TableEnvironment
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.get_config().set("rest.port", "0").set("rest.token-file", "token").set("parallelism.default", "1")
for statement in {PLAIN!r}.split(";")[:-1]:
    result = env.execute_sql(statement)
result.wait()
"""
    with ended(start([sys.executable, "-c", program], tmp_path)) as client:
        url = re.search(r"http://\S+", client.stderr.readline())[0]
        link = DashboardLink(url, (tmp_path / "token").read_text().strip())
        eventually(lambda: 'tailrace_jobs{state="running"} 1' in call(link, "/metrics")[1])
