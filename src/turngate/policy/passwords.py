"""The options by which programs take a password, which neither the audit trail nor a saved answer may hold."""

PASSWORD_OPTIONS = {
    program: options.split()
    for programs, options in {
        "sshpass login mongo mongosh mongodump mongorestore cqlsh twine": "-p",
        "sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool": "-P",
        "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami security": "-w",
        "redis-cli valkey-cli": "-a AUTH auth",
        "http xh": "-a",
        "lftp": "-u",
        "curl": "-u -U -b --user --proxy-user",
        "openssl": "-k -K -passin -passout",
        "ssh-keygen": "-N -P",
        "smbclient": "-U",
        "secret": "-b --body --value --secret-string",
        "ssh scp sftp rsync": "",  # They follow `sshpass`, and their `-p` is no password.
    }.items()
    for program in programs.split()
}
# These take it as `-pSECRET`. The word after a lone `-p` is a database or a file.
JOINED_PASSWORD = frozenset(
    ("mysql", "mysqldump", "mysqladmin", "mysqlimport", "mariadb", "mariadb-dump", "7z", "7za", "rar", "unrar")
)
