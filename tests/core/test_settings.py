import pytest

from serfboard.errors import SettingsError
from serfboard.settings import load_settings
from tests.support import write


def test_paths_are_relative_to_the_file(tmp_path):
    settings = load_settings(write(tmp_path / "etc/s.toml", 'store = "data"\n[[source]]\npath = "logs"\n'))
    assert (settings.store, settings.source[0].path) == (tmp_path / "etc/data", tmp_path / "etc/logs")


def test_the_option_wins_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SERFBOARD_CONFIG", str(write(tmp_path / "s.toml", 'store = "/file"\n')))
    assert str(load_settings().store) == "/file"
    monkeypatch.setenv("SERFBOARD_STORE", "/environment")
    assert str(load_settings().store) == "/environment"
    assert load_settings(store=tmp_path).store == tmp_path


def test_with_no_settings_the_store_follows_xdg(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert str(load_settings().store) == "/data/serfboard"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_settings_saved_on_windows_are_read(tmp_path, encoding):
    (tmp_path / "s.toml").write_bytes('[fairshare]\r\nshares = { "zoé" = 2 }\r\n'.encode(encoding))
    assert load_settings(tmp_path / "s.toml").fairshare.shares == {"zoé": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('timezon = "UTC"', 'timezon: unknown key "timezon"; did you mean "timezone"'),
        ('[[capacity]]\nhosts = "n1"\nform = 2026-01-01', r'capacity\[1\].form: .* did you mean "from"'),
        ('timezone = "Berlin"', "timezone: unknown time zone .*Europe/Berlin"),
        ('[[capacity]]\nhosts = "n[1-"', r"capacity\[1\].hosts: .* is not a host list"),
        ('[fairshare]\nhalf_life = "a week"', "fairshare.half_life: .* write it like"),
        ('[source]\npath = "x"', r"write \[\[source\]\]"),
        ('store = "~no-such-user/data"', 'store: "~no-such-user" is the home of no user'),
        ("store = ", "not valid TOML"),
    ],
)
def test_a_fault_names_the_key_and_the_cure(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(write(tmp_path / "s.toml", text))


def test_a_named_file_that_is_missing_is_an_error(tmp_path):
    with pytest.raises(SettingsError, match="cannot read the settings"):
        load_settings(tmp_path / "none.toml")
