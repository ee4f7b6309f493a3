"""The library that each adapter needs, and how to tell that the host has it."""

# `trial` is C that compiles only with a version that is new enough.
LIBRARIES = {
    "curl": struct(
        description = "libcurl transfers",
        debian_package = "libcurl4-openssl-dev",
        folders = [""],
        header = "curl/curl.h",
        linkopts = ["-lcurl"],
        pkg_config = "libcurl",
        trial = "int trial = CURLOPT_QUICK_EXIT;",
        version = "libcurl 7.87",
    ),
    "hiredis": struct(
        description = "Redis connections",
        debian_package = "libhiredis-dev",
        folders = [""],
        header = "hiredis/hiredis.h",
        linkopts = ["-lhiredis"],
        pkg_config = "hiredis",
        trial = "int trial = REDIS_ERR_OOM;",
        version = "hiredis 0.14",
    ),
    "pq": struct(
        description = "PostgreSQL connections",
        debian_package = "libpq-dev",
        folders = ["", "postgresql"],
        header = "libpq-fe.h",
        linkopts = ["-lpq", "-lssl"],
        pkg_config = "libpq libssl",
        trial = "#include <openssl/ssl.h>\nint trial = PQ_PIPELINE_OFF;",
        version = "libpq 14",
    ),
    "tls": struct(
        description = "TLS",
        debian_package = "libssl-dev",
        folders = [""],
        header = "openssl/ssl.h",
        linkopts = ["-lssl", "-lcrypto"],
        pkg_config = "libssl libcrypto",
        trial = "void *trial(SSL *ssl) { return SSL_get0_peer_certificate(ssl); }",
        version = "OpenSSL 3.0",
    ),
}
