"""The cellfill command."""

import os
import signal
import sys

from ._calls import core


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(signal_number, signal.SIG_DFL)
    if any(argument.startswith("--llm-url") for argument in sys.argv):
        import certifi

        os.environ.setdefault("SSL_CERT_FILE", certifi.where())
    sys.exit(core.run_command([b"cellfill", *map(os.fsencode, sys.argv[1:])]))


if __name__ == "__main__":
    main()
