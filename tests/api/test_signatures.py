"""Mocks and frameworks read signatures, which evaluates their annotations."""

import inspect

import pytest

import turngate

PUBLIC = {name: getattr(turngate, name) for name in turngate.__all__}


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_every_public_signature_can_be_read(name):
    functions = [PUBLIC[name], *(member for _, member in inspect.getmembers(PUBLIC[name]))]
    for function in filter(inspect.isfunction, functions):
        assert isinstance(inspect.signature(function), inspect.Signature)
