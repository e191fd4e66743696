from functools import partial

import pytest

from tests.support import unpack


@pytest.fixture(scope="session")
def alpha(once):
    """Unedited output of Slurm 22.05.8; see data/README.md."""
    return once("alpha", partial(unpack, "slurm/cluster-a.tar.xz"))[0]
