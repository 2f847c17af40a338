"""The variables that send a command's traffic to the proxy."""

_OWN_HOSTS = "localhost,127.0.0.1,::1"


def proxy_variables(port: int) -> dict[str, str]:
    http = f"http://127.0.0.1:{port}"
    common = {
        "HTTP_PROXY": http,
        "HTTPS_PROXY": http,
        "WS_PROXY": http,
        "WSS_PROXY": http,
        # Not SOCKS: httpx will not start with a SOCKS address here unless an extra package is installed.
        "ALL_PROXY": http,
        "FTP_PROXY": f"socks5h://127.0.0.1:{port}",
        "NO_PROXY": _OWN_HOSTS,
    }
    return {
        **common,
        **{name.lower(): value for name, value in common.items()},
        # These outrank a proxy in the user's .npmrc. PIP_PROXY is left out because it would override NO_PROXY.
        "npm_config_proxy": http,
        "npm_config_https_proxy": http,
        "npm_config_noproxy": _OWN_HOSTS,
        "YARN_HTTPS_PROXY": http,
        "ELECTRON_GET_USE_PROXY": "true",
    }
