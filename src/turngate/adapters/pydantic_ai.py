"""For Pydantic AI: a toolset whose questions are the framework's own approvals, and a workspace back end."""

from turngate.adapters._pydantic_toolset import TurngateToolset
from turngate.adapters._pydantic_workspace import TurngateWorkspace

__all__ = ["TurngateToolset", "TurngateWorkspace"]
