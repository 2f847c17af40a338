"""An evaluator for the part of Seatbelt's language that turngate writes. It raises on anything else.

It is a model of the documented behaviour, and no evidence of what a Mac does.
"""

import os
import re

TOKEN = re.compile(r'#?"[^"]*"|[()]|[^\s()"]+')
# `deny default` does not reach these.
OPEN_BY_DEFAULT = ("file-link", "file-clone", "file-map-executable", "process-info-pidinfo", "system-fcntl")
BY_NAME = ("global-name", "sysctl-name", "socket-domain", "target", "extension", "iokit-registry-entry-class")


def parse(text):
    stack = [[]]
    for token in TOKEN.findall(text):
        if token == "(":
            stack.append([])
        elif token == ")":
            form = stack.pop()
            stack[-1].append(form)
        else:
            assert len(token) < 1024, "sandbox-exec reads no longer string"
            stack[-1].append(token)
    (forms,) = stack
    return forms


class Seatbelt:
    def __init__(self, arguments):
        option, self.text, *definitions = arguments
        assert option == "-p" and self.text.isascii() and all(word.startswith("-D") for word in definitions)
        self.parameters = dict(word[2:].split("=", 1) for word in definitions)
        version, default, *forms = parse(self.text)
        assert version == ["version", "1"] and default[:2] == ["deny", "default"]
        self.rules = []
        for action, *rest in forms:
            assert action in ("allow", "deny")
            filters = [part for part in rest if isinstance(part, list) and part[0] != "with"]
            self.rules.append((action == "allow", [part for part in rest if isinstance(part, str)], filters))

    def allows(self, operation, subject, kind="REGULAR-FILE"):
        for by_wildcard in (False, True):
            for allowed, names, filters in reversed(self.rules):
                wildcards = tuple(name[:-1] for name in names if name.endswith("*"))
                applies = operation.startswith(wildcards) if by_wildcard else operation in names
                if applies and (not filters or any(self._matches(one, str(subject), kind) for one in filters)):
                    return allowed
        return operation in OPEN_BY_DEFAULT

    def reads(self, path):
        return self.allows("file-read-data", path)

    def writes(self, path):
        return self.allows("file-write-data", path)

    def _value(self, form):
        if isinstance(form, list):
            assert form[0] == "param"
            return self.parameters[form[1].strip('"')]
        return form.removeprefix("#").strip('"')

    def _matches(self, form, subject, kind):
        name, *arguments = form
        if combine := {"require-all": all, "require-any": any, "require-not": lambda each: not any(each)}.get(name):
            return combine(self._matches(inner, subject, kind) for inner in arguments)
        if name in ("local", "remote"):
            return self._matches_address(*arguments, subject, kind)
        value = self._value(arguments[0])
        if name == "regex":
            assert not re.search(r"(?<!\\)(\(\?|[*+]\?)|\\[A-Za-z]", value.replace("\\\\", "")), value
            return bool(re.search(os.fsencode(value), os.fsencode(subject), re.DOTALL))
        if name == "subpath":
            return subject == value or subject.startswith(value.rstrip("/") + "/")
        if name in ("sysctl-name-prefix", "xpc-service-name-prefix"):
            return kind != "GLOBAL" and subject.startswith(value)
        assert name in ("literal", "path-literal", "vnode-type", *BY_NAME), name
        return value == (kind if name == "vnode-type" else subject)

    def _matches_address(self, protocol, place, subject, kind):
        if protocol == "unix-socket" or subject.startswith("/"):
            return protocol == "unix-socket" and self._matches(place, subject, kind)
        host, port = self._value(place).split(":")
        assert host in ("*", "localhost"), "Seatbelt knows no other host"
        asked_host, asked_port = subject.split(":")
        return protocol in ("ip", kind) and host in ("*", asked_host) and port in ("*", asked_port)
