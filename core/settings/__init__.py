"""The site's settings, from `serfboard.toml`."""

from serfboard.settings.loading import load_settings, settings_file
from serfboard.settings.model import DEFAULT_CLUSTER, Settings, SourceSettings, xdg_folder

__all__ = ["DEFAULT_CLUSTER", "Settings", "SourceSettings", "load_settings", "settings_file", "xdg_folder"]
