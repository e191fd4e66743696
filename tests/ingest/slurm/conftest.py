import tarfile

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session")
def alpha(tmp_path_factory):
    """Unedited output of Slurm 22.05.8; see data/README.md."""
    folder = tmp_path_factory.mktemp("alpha")
    with tarfile.open(ROOT / "tests/data/slurm/cluster-a.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
