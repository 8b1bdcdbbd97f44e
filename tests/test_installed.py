"""The package, installed outside the checkout: command, dashboard and documented examples."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import venv

import pytest
from playwright.sync_api import expect

import splitlab
from tests.browser import DashboardPage, launch_chromium, serve_dashboard
from tests.helpers import DATA_DIRECTORY, ROOT

pytestmark = pytest.mark.xdist_group("installed")
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name}-{index}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for index, (language, code) in enumerate(
        re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    )
]


def run_checked(*args, **options):
    """Run a command, assert that it succeeds, and return its stdout."""
    process = subprocess.run(list(map(str, args)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of the working tree as a new git repository, so that uncommitted work is tested."""
    copy = tmp_path_factory.mktemp("source") / "splitlab"
    ignored = shutil.ignore_patterns(
        ".git", ".venv*", ".*cache", ".hypothesis", "__pycache__", "*.egg-info"
    )
    shutil.copytree(ROOT, copy, ignore=ignored)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for args in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        run_checked("git", *args, cwd=copy)
    return copy


def install_package(requirement, directory):
    """Install into a new environment that shares this one's libraries. Return its `bin`."""
    venv.create(directory)
    site_packages = next(directory.glob("lib/*/site-packages"))
    pip = [sys.executable, "-m", "pip", "--python", directory / "bin/python"]
    run_checked(*pip, "install", "--no-deps", requirement)
    assert {path.name.partition("-")[0] for path in site_packages.iterdir()} == {"splitlab"}
    (site_packages / "shared.pth").write_text("\n".join(site.getsitepackages()))
    return directory / "bin"


@pytest.fixture(scope="module")
def wheel_bin(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_checked(sys.executable, "-m", "build", "--outdir", directory, repository)
    return install_package(next(directory.glob("*.whl")), directory / "env")


@pytest.fixture(scope="module")
def git_bin(repository, tmp_path_factory):
    return install_package(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("git") / "env")


@pytest.fixture
def user_directory(tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(DATA_DIRECTORY / "cars.csv", tmp_path / "data")
    (tmp_path / "core.py").write_text("raise RuntimeError('the user has a module of this name')")
    return tmp_path


def test_wheel_has_version_type_marker_and_all_source_files(wheel_bin):
    site_packages = next(wheel_bin.parent.glob("lib/*/site-packages"))
    assert (site_packages / f"splitlab-{splitlab.__version__}.dist-info").is_dir()
    expected = [ROOT / "py.typed", ROOT / ".streamlit/config.toml"] + [
        path
        for package in ("core", "pages")
        for path in (ROOT / package).rglob("*.*")
        if path.suffix in (".py", ".css", ".js", ".svg")
    ]
    installed = [site_packages / "splitlab" / path.relative_to(ROOT) for path in expected]
    assert [path for path in installed if not path.is_file()] == []


@pytest.mark.parametrize("installation", ["wheel_bin", "git_bin"])
def test_command_compares_and_writes_report(installation, request, user_directory):
    executable = request.getfixturevalue(installation) / "splitlab"
    options = ["--target", "price", "--folds", 3, "--report", "r.html", "--json"]
    stdout = run_checked(executable, "compare", "data/cars.csv", *options, cwd=user_directory)
    assert json.loads(stdout)["rows"] == 201
    assert (user_directory / "r.html").stat().st_size > 10**6


@pytest.mark.browser
@pytest.mark.parametrize("installation", ["wheel_bin", "git_bin"])
def test_dashboard_shows_verdict_for_upload(installation, request, user_directory):
    command = [str(request.getfixturevalue(installation) / "splitlab")]
    with (
        serve_dashboard(command=command, working_directory=user_directory) as server,
        launch_chromium() as browser,
    ):
        dashboard = DashboardPage(browser.new_page())
        dashboard.page.goto(f"{server.url}/data?table=cricket")
        dashboard.upload_file("mine.csv", (DATA_DIRECTORY / "penguins.csv").read_bytes())
        expect(dashboard.active_settings).to_contain_text("mine.csv", timeout=90_000)
        dashboard.open_screen("Verdict")
        expect(dashboard.page.get_by_text("3 classes of “species”")).to_be_visible(timeout=90_000)


def test_dashboard_defaults_to_loopback_without_usage_statistics(wheel_bin, user_directory):
    """An audit hook exits the process just before it would bind its port."""
    program = """
import os, sys, streamlit
from splitlab.core.cli.main import main

def exit_before_bind(event, args):
    if event == "socket.bind" and args[1][1]:
        print(args[1][0], streamlit.get_option("browser.gatherUsageStats"), flush=True)
        os._exit(0)

sys.addaudithook(exit_before_bind)
main([])
"""
    stdout = run_checked(wheel_bin / "python", "-c", program, cwd=user_directory, timeout=120)
    assert stdout.splitlines()[-1] == "127.0.0.1 False"


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_documentation_example_runs(language, code, wheel_bin, user_directory):
    environment = os.environ | {"PATH": f"{wheel_bin}{os.pathsep}{os.environ['PATH']}"}
    interpreter = [wheel_bin / "python", "-c"] if language == "python" else ["bash", "-ec"]
    process = subprocess.run(
        [*interpreter, code], cwd=user_directory, env=environment, capture_output=True
    )
    assert (process.returncode, process.stderr.decode()) == (0, "")
