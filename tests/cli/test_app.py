import pytest
import typer

from harness_lab.cli.app import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_the_verbose_option(name):
    assert ["--verbose"] in [parameter.opts for parameter in COMMANDS[name].params]


def test_verbose_shows_the_cause_of_an_error(cli, tmp_path):
    (tmp_path / "harness.yaml").write_bytes(b"a: 1\n\tb: 2")
    quiet, verbose = (cli("eval", tmp_path, "--tasks", "files", *x) for x in ([], ["--verbose"]))
    assert (quiet.returncode, verbose.returncode) == (2, 2)
    assert "Traceback" not in quiet.stderr
    assert "yaml.scanner.ScannerError" in verbose.stderr
    assert verbose.stderr.endswith(quiet.stderr)
