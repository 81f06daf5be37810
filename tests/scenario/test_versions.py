"""Delivery on the Elasticsearch versions that the other tests do not use."""
import os
import subprocess
import sys

import pytest

from support import ROOT
from support.servers import Servers


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("server", ["elasticsearch7", "elasticsearch9"])
def test_delivery_passes_on(server, kafka_server):
    with Servers() as servers:
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", "-n", "2",
             "-m", "not slow and not long and not full_cluster",
             *sorted(ROOT.glob("tests/scenario/test_delivery*.py"))],
            env={**os.environ, "ESCROW_TEST_KAFKA": kafka_server,
                 "ESCROW_TEST_ELASTIC": servers.start(server)},
            cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout[-8000:])
    assert done.returncode == 0
