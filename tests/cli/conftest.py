from tests.session_fixtures import _out_as_variable, marker, open_session, session

__all__ = ["_out_as_variable", "marker", "open_session", "session"]
