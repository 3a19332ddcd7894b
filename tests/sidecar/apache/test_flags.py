"""What Apache does while the flag for shedding is up, and that it sees the flags."""

import os
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from benchmarks.apache.private_server import BINARY, loading
from sidecar.apache.flags.files import FlagFiles
from sidecar.apache.flags.flag_directives import folder_in
from sidecar.apache.flags.paths import BUSY_PATH, PROBE_PATH
from sidecar.apache.reflexes.busy_page import BusyPage
from tests.sidecar.apache.harness import (
    OVERRIDES,
    PROXY,
    WORDPRESS_HTACCESS,
    files_of,
    once,
    through,
)
from tests.sidecar.harness import eventually
from tests.support import TRIMTAB, require

POOL = "StartServers 25\nMaxSpareServers 25\n"
SITE = f"""{OVERRIDES}{loading("dir")}
DirectoryIndex index.php index.html
ErrorDocument 503 /index.php
"""
NOTES_EACH_RUN = "<?php file_put_contents(__DIR__ . '/runs', '.', FILE_APPEND); echo 'page';"


def ask(apache, path, method="GET"):
    return httpx.request(method, apache.url + path, trust_env=False, verify=False, timeout=60)


def flags_folder(apache):
    return folder_in((apache.root / "httpd.trimtab/tuned.conf").read_text())


@contextmanager
def shedding(apache):
    flag_files = FlagFiles(flags_folder(apache))
    (busy_page := BusyPage(flag_files)).put_in_place()
    with flag_files.holding("shed", "test"):
        yield busy_page
    busy_page.close()


def assert_is_shed(response):
    assert response.status_code == 503, response.request
    assert response.headers.get_list("cache-control") == ["no-store"]
    assert int(response.headers["retry-after"]) > 0


@pytest.mark.parametrize("php", ["mod_php", "SetHandler", "ProxyPassMatch"])
def test_only_reads_of_php_pages_are_shed_and_no_php_runs(
    start_apache, start_fpm, start_sidecar, php
):
    apache = start_apache("prefork" if php == "mod_php" else "event", workers=50, extra=SITE)
    www = apache.root / "www"
    if php != "mod_php":
        fpm = start_fpm(over_tcp=php == "ProxyPassMatch")
        by_path = rf"ProxyPassMatch ^/(.*\.php(/.*)?)$ {fpm.address}{www}/$1"
        apache.site.write_text(SITE + PROXY + (through(fpm) if php == "SetHandler" else by_path))
        apache.graceful()
    (www / "index.php").write_text(NOTES_EACH_RUN)
    (www / ".htaccess").write_text(WORDPRESS_HTACCESS)
    (www / "server-status").touch()  # which keeps WordPress's rules off the status page
    (www / "runs").touch()
    (www / "runs").chmod(0o666)
    start_sidecar(apache).stop()

    pages = ["/", "/?p=1", "/index.php", "/index.php/more", "/post-1/", "/missing.css"]
    with shedding(apache) as busy_page:
        for path in pages:
            assert_is_shed(ask(apache, path))
            assert_is_shed(ask(apache, path, "HEAD"))
        assert "try again" in ask(apache, "/").text
        assert (www / "runs").read_text() == ""
        assert ask(apache, BUSY_PATH).status_code == 404
        assert busy_page.take_count() == 2 * len(pages) + 1

        for method in ("POST", "PUT", "DELETE"):
            assert [ask(apache, path, method).text for path in pages] == ["page"] * len(pages)
        assert ask(apache, "/index.html").text == "hello\n"
        assert "Scoreboard" in ask(apache, "/server-status?auto").text
    assert [ask(apache, path).text for path in pages] == ["page"] * len(pages)


def test_a_hosts_own_rules_and_headers_do_not_spoil_the_answer(start_apache, start_sidecar):
    host = """<VirtualHost *:{port}>
        RewriteEngine On
        RewriteRule ^ /index.php
        RedirectMatch 404 "/\\..*$"
        Header always set Cache-Control "public, max-age=600"
        <Directory />
            Require all denied
        </Directory>
        <Directory ~ /www>
            Require all granted
        </Directory>
    </VirtualHost>"""
    apache = start_apache(extra=loading("rewrite", "headers", "alias") + host)
    start_sidecar(apache).stop()
    assert ask(apache, "/any/page").status_code == 200
    with shedding(apache):
        assert_is_shed(ask(apache, "/any/page"))


def test_any_front_controller_is_shed_and_its_source_is_never_served(
    start_apache, start_fpm, start_sidecar
):
    fpm, apache = start_fpm(over_tcp=True), start_apache("event", workers=50)
    (apache.root / "www/app.php").write_text("<?php echo 'page';")
    by_path = rf"ProxyPassMatch ^/(.*\.php(/.*)?)$ {fpm.address}{apache.root}/www/$1"
    front = "DirectoryIndex app.php\nFallbackResource /app.php\n"
    apache.site.write_text(PROXY + loading("dir", "setenvif") + front + by_path)
    apache.graceful()
    start_sidecar(apache).stop()
    ours = [PROBE_PATH, BUSY_PATH, f"{BUSY_PATH}/more", f"{BUSY_PATH}.php", f"/{PROBE_PATH}"]
    assert {ask(apache, path).status_code for path in ours} == {404}
    assert ask(apache, f"{PROBE_PATH}%2F..%2F..%2Fapp.php").status_code == 404
    assert {ask(apache, path).text for path in ("/", "/post")} == {"page"}
    with shedding(apache):
        assert_is_shed(ask(apache, "/"))
        assert_is_shed(ask(apache, "/post"))


def test_a_page_that_is_under_way_keeps_its_parts(start_apache, start_sidecar):
    negotiation = loading("mime", "negotiation") + "TypesConfig /dev/null\nAddType text/html .php\n"
    apache = start_apache(extra=OVERRIDES + negotiation)
    (apache.root / "www/.htaccess").write_text("Options +MultiViews")
    (apache.root / "www/whole.php").write_text("<?php virtual('/index.php');")
    start_sidecar(apache).stop()
    whole = ask(apache, "/whole.php").text
    with shedding(apache):
        assert ask(apache, "/whole.php", "POST").text == whole
        assert ask(apache, "/whole").text == whole  # and not 404, which would be cached


def test_rules_that_wait_for_mod_headers_are_not_woken(start_apache, start_sidecar):
    apache = start_apache(extra=OVERRIDES)
    dormant = "<IfModule mod_headers.c>\nHeader set Content-Security-Policy sandbox\n</IfModule>"
    (apache.root / "www/.htaccess").write_text(dormant)
    before = ask(apache, "/index.php").headers.keys()
    start_sidecar(apache)
    assert ask(apache, "/index.php").headers.keys() == before


def test_exempt_paths_go_by_what_the_visitor_asked_for(start_apache, start_sidecar):
    apache = start_apache(extra=SITE)
    (apache.root / "www/.htaccess").write_text(WORDPRESS_HTACCESS)
    patterns = ["/health", "/shop/*/checkout/", "/café", "*.json", "/a\"#'>\\{x}%{TIME}(.+"]
    start_sidecar(apache, *(f"--never-shed={pattern}" for pattern in patterns)).stop()
    exempt = ["/health", "/health/db", "/health?x=1", "/shop/de/checkout", "/café", "/a/b.json"]
    others = [
        "/healthy",
        "/?next=/health",
        "/shop/de/cart",
        "/a/health",
        "/ajson",
        "/a",
        "/?a.json",
    ]
    with shedding(apache):
        assert {ask(apache, path).status_code for path in exempt} == {200}
        assert {ask(apache, path).status_code for path in others} == {503}


@pytest.mark.parametrize("pattern", ["^/admin", "/admin$", "/a\nLoadModule evil", "/?x=1", ""])
def test_a_pattern_that_is_no_path_is_refused(apache, pattern):
    refused = once(apache, "--apply", "--never-shed", pattern)
    assert (refused.returncode, "is not a path such as" in refused.stderr) == (1, True)


def test_with_no_shed_the_config_cannot_shed(apache, start_sidecar):
    start_sidecar(apache).stop()
    start_sidecar(apache, "--no-shed").says("now includes")
    with shedding(apache):
        assert ask(apache, "/index.php").status_code == 200


@pytest.mark.parametrize("zone", ["AAA-5:45", "BBB11"])
def test_apache_may_be_in_another_time_zone(start_apache, service, start_sidecar, zone):
    apache = start_apache(keep_alive="60", workers=25, extra=POOL, environment={"TZ": zone})
    sidecar = start_sidecar(apache)
    assert "Apache saw a flag" in once(apache, "--check", "--service", service.url).stdout
    apache.clients.idle(23)
    eventually(lambda: apache.clients.header() is None)

    sidecar.stop()
    apache.clients.idle(2)  # now no worker is free to tell the time
    start_sidecar(apache)
    waiting = apache.clients.send("/index.html")
    apache.clients.open[0].close()
    assert b"Connection: close" in waiting.recv(4096)


def in_a_sandbox(mounts):
    """The start of a command."""
    can_mount = subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    require(None if os.geteuid() == 0 and can_mount else "the right to make a mount namespace")
    return ["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh"]


def start_in_a_sandbox(apache, mounts):
    command = [*in_a_sandbox(mounts), BINARY, "-f", apache.config, "-k", "start"]
    apache.stop()
    subprocess.run(command, env=apache.environment, check=True)
    eventually(lambda: apache.running and apache.workers())


def test_a_sidecar_that_may_write_only_beside_the_config_works(apache, service, start_sidecar):
    folders = [apache.root / "run", apache.root / "logs", "/run"]  # as ProtectSystem=strict does
    read_only = " && ".join(f"mount --bind -o ro {folder} {folder}" for folder in folders)
    before = files_of(apache)
    sidecar = start_sidecar(apache, command=[*in_a_sandbox(read_only), *TRIMTAB])
    service.advice = {"keep_alive": 1}
    service.hears(keep_alive=1)
    assert flags_folder(apache).parent == apache.root
    assert "Apache saw a flag" in once(apache, "--check", "--service", service.url).stdout
    sidecar.stop()
    assert once(apache, "--undo").returncode == 0
    assert files_of(apache) == before


def test_workers_that_cannot_see_the_sidecar_see_its_flags(start_apache, service, start_sidecar):
    apache = start_apache(keep_alive="60", workers=25, extra=POOL)
    start_in_a_sandbox(apache, "mount -t proc -o hidepid=2 proc /proc")  # as ProtectProc= does
    sidecar = start_sidecar(apache)
    apache.clients.idle(23)
    eventually(lambda: apache.clients.header() is None)
    apache.clients.close()
    service.advice = {"keep_alive": 30}
    service.hears(keep_alive=30)
    sidecar.stop()
    assert once(apache, "--undo").returncode == 0
    assert [path.name for path in apache.pid_file.parent.iterdir()] == ["httpd.pid"]


def test_check_finds_out_through_apache_that_it_cannot_see_a_flag(apache, service, start_sidecar):
    def check():
        return once(apache, "--check", "--service", service.url)

    assert "the flags will be in" in check().stdout
    start_sidecar(apache).stop()
    assert "Apache saw a flag" in check().stdout
    assert not flags_folder(apache).exists()

    flags_folder(apache).mkdir()
    start_in_a_sandbox(apache, f"mount -t tmpfs none {flags_folder(apache)}")
    hidden = check()
    assert (hidden.returncode, "Apache did not see a flag" in hidden.stdout) == (1, True)
