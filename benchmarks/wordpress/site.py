"""A WordPress with forty posts and a MariaDB of its own, from Debian's packages."""

import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from sidecar.waiting import wait_until

PACKAGED = Path("/usr/share/wordpress")
PACKAGES = (
    "apache2 libapache2-mod-php php-fpm php-mysql mariadb-server nginx "
    "wordpress wordpress-theme-twentytwentythree"
)
POSTS = 40
PAGES = ["/", *(f"/post-{number}/" for number in range(1, POSTS + 1))]
START_SECONDS = 60

CONFIG = """<?php
$settings = [
    'DB_NAME' => 'site', 'DB_USER' => 'site', 'DB_PASSWORD' => '{password}',
    'DB_HOST' => 'localhost:{socket}', 'DB_CHARSET' => 'utf8mb4', 'DISABLE_WP_CRON' => true,
    'WP_HOME' => 'http://localhost', 'WP_SITEURL' => 'http://localhost',
];
foreach ($settings as $name => $value) define($name, $value);
// A request that is killed never makes its second mark.
$mark = fn ($sign) => file_put_contents('{marks}', $sign, FILE_APPEND);
$mark('+');
register_shutdown_function($mark, '-');
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""

PLUGIN = """<?php
// Nothing leaves this machine. With ?wait=N a page waits as if for an outside service.
add_filter('pre_http_request', fn () => new WP_Error('offline', 'offline'));
add_filter('pre_wp_mail', '__return_false');
if (isset($_GET['wait'])) time_sleep_until(microtime(true) + $_GET['wait']);
"""

# WordPress writes its own .htaccess, as it does when its owner chooses pretty permalinks.
INSTALLER = """<?php
const WP_INSTALLING = true;
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Trial', 'owner', 'owner@example.invalid', false, '', wp_generate_password());
$sentences = str_repeat('The tide turns twice a day, and the harbour fills with boats. ', 9);
$text = str_repeat("<!-- wp:paragraph --><p>$sentences</p><!-- /wp:paragraph -->", 8);
foreach (range(1, $argv[1]) as $number)
    wp_insert_post([
        'post_title' => "Post $number", 'post_content' => $text,
        'post_status' => 'publish', 'post_author' => 1,
    ]);
$wp_rewrite->set_permalink_structure('/%postname%/');
insert_with_markers('.htaccess', 'WordPress', explode("\\n", $wp_rewrite->mod_rewrite_rules()));
delete_option('rewrite_rules');
"""


def missing_packages() -> str | None:
    query = subprocess.run(["dpkg", "--status", *PACKAGES.split()], capture_output=True)
    return PACKAGES if query.returncode else None


class Site:
    def __init__(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="trimtab-wordpress-"))
        self._root.chmod(0o755)
        self.document_root = self._root / "www"
        self._socket = self._root / "db/mariadb.sock"
        self._marks = self.document_root / "marks"

    def unfinished_requests(self) -> int:
        marks = self._marks.read_text()
        return marks.count("+") - marks.count("-")

    def __enter__(self) -> Self:
        self._start_database()
        try:
            self._install()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._database.kill()
        self._database.wait()
        shutil.rmtree(self._root, ignore_errors=True)

    def _start_database(self) -> None:
        self._socket.parent.mkdir()
        shutil.chown(self._socket.parent, "mysql")
        options = ["--no-defaults", "--user=mysql", f"--datadir={self._root}/db/data"]
        options.append("--innodb-log-file-size=8M")
        subprocess.run(["mariadb-install-db", *options], check=True, capture_output=True)
        self._database = subprocess.Popen(
            ["mariadbd", *options, "--skip-networking", f"--socket={self._socket}"],
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _sql(self, statements: str) -> subprocess.CompletedProcess[bytes]:
        command = ["mariadb", "--no-defaults", f"--socket={self._socket}"]
        return subprocess.run(command, input=statements.encode(), capture_output=True)

    def _install(self) -> None:
        password, www = secrets.token_hex(), self.document_root
        wait_until(lambda: self._sql("SELECT 1").returncode == 0, START_SECONDS, poll=0.5)
        grant = f"GRANT ALL ON site.* TO site@localhost IDENTIFIED BY '{password}'"
        self._sql(f"CREATE DATABASE site; {grant}").check_returncode()
        shutil.copytree(PACKAGED, www, ignore=_left_out)
        config = CONFIG.format(password=password, socket=self._socket, marks=self._marks)
        (www / "wp-config.php").write_text(config)
        (www / "wp-content/mu-plugins").mkdir()
        (www / "wp-content/mu-plugins/trial.php").write_text(PLUGIN)
        subprocess.run(["php", "--", str(POSTS)], input=INSTALLER.encode(), cwd=www, check=True)
        subprocess.run(["chown", "--recursive", "www-data:", www], check=True)


def _left_out(folder: str, names: list[str]) -> list[str]:
    """Debian's own .htaccess, and links into packages that are not installed."""
    return [name for name in names if name == ".htaccess" or not Path(folder, name).exists()]
