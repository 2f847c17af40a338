"""The system's programs, by full path: PATH may lead into the workspace."""

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
LOG = "/usr/bin/log"
ENV = "/usr/bin/env"
