"""TLS to Kafka, Redis and the schema registry. The chain and the host name are always verified."""

import ssl
from pathlib import Path

from recallstream.errors import RecallstreamError

# Python turns both on. The first refuses many a company's CA, which lacks a key usage
# extension. The second trusts an intermediate CA that is given without its root.
FLAG_OFF, FLAG_ON = ssl.VERIFY_X509_STRICT, ssl.VERIFY_X509_PARTIAL_CHAIN


def tls_context(
    server: str,
    ca_file: Path | None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
) -> ssl.SSLContext:
    """Trusts `ca_file`, or else the system's CAs. `server` starts the names of these settings."""

    def refuse_to_prompt() -> str:
        raise RecallstreamError(
            f"The key for {server}_cert_file is encrypted. Decrypt it with `openssl pkey`."
        )

    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise RecallstreamError(f"Can't read {server}_ca_file: {error}") from None
    context.verify_flags = context.verify_flags & ~FLAG_OFF | FLAG_ON
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file, refuse_to_prompt)
    except OSError as error:
        raise RecallstreamError(
            f"Can't use {server}_cert_file: {error}. It must be PEM, and its key must be in it or "
            f"in {server}_key_file."
        ) from None
    return context
