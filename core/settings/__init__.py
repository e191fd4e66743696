"""The site's settings, from `serfboard.toml`."""

from serfboard.settings.loading import load_settings, settings_file
from serfboard.settings.model import Settings, SourceSettings, xdg_folder

__all__ = ["Settings", "SourceSettings", "load_settings", "settings_file", "xdg_folder"]
