"""The well-known places that every managed profile treats specially."""

PROTECTED_NAMES = (".git", ".turngate", ".codex", ".claude", ".gemini", ".agents", ".mcp.json", ".aws")
"""Read-only directly inside a writable root: history, and what configures the agent itself."""

HOME_CREDENTIALS = (
    ".ssh",
    ".aws",
    ".azure",
    ".gnupg",
    ".kube",
    ".oci",
    ".netrc",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".pypirc",
    ".git-credentials",
    ".vault-token",
    ".password-store",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".codex/auth.json",
    ".claude/.credentials.json",
    ".gemini/oauth_creds.json",
    ".local/share/keyrings",
    ".mozilla",
    "Library/Keychains",
)
CONFIG_CREDENTIALS = (
    "gh",
    "gcloud",
    "glab-cli",
    "hub",
    "op",
    "rclone",
    "github-copilot",
    "git/credentials",
    "containers/auth.json",
    "google-chrome",
    "chromium",
)
"""Below the XDG configuration folder."""
SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private")

MIXED_SETTINGS = (".npmrc", ".yarnrc.yml")
"""In the home folder. Tools need these to find their registry, so they are hidden only if they hold a login."""

TOOL_CACHES = (
    (".cache", "XDG_CACHE_HOME"),
    (".npm", "npm_config_cache"),
    (".cargo", "CARGO_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
    ("go/pkg/mod", "GOMODCACHE"),
    ("go/pkg/sumdb", None),
    (".m2", None),
    (".ivy2", None),
    (".yarn", None),
    (".ccache", None),
    (".nuget/packages", None),
    (".bun/install/cache", None),
    (".local/share/pnpm/store", None),
)
"""Each cache's usual place in the home folder, and the variable that moves it."""

OWN_DEVICES = (
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"),
    *("/dev/shm", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"),
)
"""All that a sandbox has of /dev, until a device is granted."""

MINIMAL_PATHS = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/nix/store", "/sys")

SYSTEM_FOLDERS = frozenset(
    (
        *("/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/media", "/mnt", "/nix", "/opt"),
        *("/proc", "/root", "/run", "/sbin", "/snap", "/srv", "/sys", "/tmp", "/usr", "/usr/local", "/var"),
        *("/var/cache", "/var/lib", "/var/log", "/var/run", "/var/spool", "/var/tmp"),
        *("/Applications", "/Library", "/System", "/Users", "/Users/Shared", "/Volumes", "/opt/homebrew"),
        *("/private", "/private/etc", "/private/tmp", "/private/var", "/private/var/folders", "/private/var/tmp"),
        *(
            f"{prefix}/{name}"
            for prefix in ("/usr", "/usr/local")
            for name in ("bin", "etc", "include", "lib", "lib64", "libexec", "sbin", "share")
        ),
    )
)
SYSTEM_TREES = (
    *("/etc", "/boot", "/dev", "/usr/bin", "/usr/sbin", "/usr/lib/systemd", "/var/spool"),
    *("/private/etc", "/Library", "/System", "/opt/homebrew/bin", "/opt/homebrew/etc"),
)
"""Every folder in these is a system folder."""
HOME_HUBS = (
    *(".config", ".local", ".local/bin", ".local/lib", ".local/share", ".local/state", ".cache", "bin"),
    *(f".config/{name}" for name in ("autostart", "environment.d", "git", "systemd", "systemd/user")),
    *(f".local/share/{name}" for name in ("applications", "systemd", "systemd/user")),
    *("Library", "Library/Application Support", "Library/Caches", "Library/LaunchAgents", "Library/Preferences"),
)
"""Folders that many programs share, or take code to run from, so that granting one is nearly granting the home."""
