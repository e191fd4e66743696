"""Color tells projects apart, so the hues must differ for the color-blind too."""

from itertools import combinations

import numpy as np
import pytest

from serfboard.dashboard.figures.palette import HUES, OTHER, palette

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
SIGHTS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def cielab(color, sight):
    linear = ((np.array(list(bytes.fromhex(color[1:]))) / 255 + 0.055) / 1.055) ** 2.4
    x, y, z = np.cbrt(XYZ @ np.clip(SIGHTS[sight] @ linear, 0, 1) / XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("sight", SIGHTS)
def test_no_two_hues_look_alike(sight, dark):
    """A distance of about 2 can just be noticed."""
    seen = {hue: cielab(palette(dark)[hue], sight) for hue in (*HUES, OTHER)}
    assert [(a, b) for a, b in combinations(seen, 2) if np.linalg.norm(seen[a] - seen[b]) < 10] == []
