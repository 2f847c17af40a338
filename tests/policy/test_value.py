import copy
import pickle
import subprocess
import sys

from turngate import Denial, Permissions


def test_values_compare_by_every_field_and_survive_copying():
    grant = Permissions(write=["/a"], network=True)
    assert grant == Permissions([], ["/a"], [], [], True) == pickle.loads(pickle.dumps(grant)) == copy.deepcopy(grant)
    assert grant != Permissions(write=["/a"])
    assert Denial("write", "/a") != Denial("write", "/a", 2)
    assert Denial("write", "/a") != ("write", "/a", 1, None, None)


def test_the_repr_rebuilds_the_value():
    for value in (Permissions(read=["/a"], publish=[80]), Denial("read", "/a", reason="hidden")):
        assert eval(repr(value)) == value


def test_empty_grants_share_no_list():
    assert Permissions().write is not Permissions().write


def test_the_sandbox_command_does_not_load_dataclasses():
    program = "import sys, turngate.cli.sandbox; print('dataclasses' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
