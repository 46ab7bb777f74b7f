import ipaddress
import json
import sys
from pathlib import Path

import pytest

from coop_envs import InputError
from tests.helpers import python

# The child refuses, before it is sent, any connection from Python to another host, and reports it.
OBSERVE = """
import contextlib, json, os, sys, psutil
outward = []
def guard(event, args):
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        if not args[1][0].removeprefix("::ffff:").startswith(("127.", "::1", "localhost")):
            outward.append(args[1][0])
            raise OSError("refused by the test")
sys.addaudithook(guard)
import ray, coop_training
coop_training.start_ray(nodes=%r)
assert ray.get(ray.remote(lambda: 7).remote(), timeout=200) == 7
sockets, words = psutil.Process().net_connections("inet"), []
for child in psutil.Process().children(recursive=True):
    with contextlib.suppress(psutil.NoSuchProcess):  # Ray ends idle workers at any moment.
        words += child.cmdline()[:3]
        sockets += child.net_connections("inet")
print(json.dumps({
    "outward": outward,
    "listening": [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN],
    "peers": [s.raddr.ip for s in sockets if s.raddr],
    "programs": [os.path.basename(word) for word in words],
}))
"""


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


@pytest.mark.parametrize("nodes", [[], [1, 1]])
def test_ray_listens_on_loopback_alone_and_contacts_no_other_host(nodes, tmp_path):
    # From an environment whose path needs quotes in a shell, where Ray alone starts no worker.
    (tmp_path / "my env (1)").symlink_to(sys.prefix)
    interpreter = tmp_path / "my env (1)" / Path(sys.executable).relative_to(sys.prefix)
    seen = json.loads(python(OBSERVE % (nodes,), interpreter).splitlines()[-1])
    assert len(seen["listening"]) >= 3
    assert [address for address in seen["listening"] + seen["peers"] if not is_loopback(address)] == []
    assert seen["outward"] == []
    # dashboard.py is the process that would ask the cloud metadata addresses.
    assert "raylet" in seen["programs"]
    assert "dashboard.py" not in seen["programs"]


def test_a_second_start_keeps_the_first_ray_and_refuses_another(ray_started):
    import ray

    from coop_training import start_ray

    address = ray.get_runtime_context().gcs_address
    start_ray()
    assert ray.get_runtime_context().gcs_address == address
    with pytest.raises(InputError, match="already uses the Ray at"):
        start_ray("127.0.0.1:1")
