"""A real SMTP server on loopback."""

import email
import email.policy
import socket

from aiosmtpd.controller import Controller


class Post:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.settings = f'[mail]\nhost = "127.0.0.1"\nport = {self.port}\nsender = "HPC <hpc@example.org>"\n'
        self.received = []
        """The envelope's recipients, and the message."""
        self.refused = set()
        self.refuses_content = False
        self._controller = None

    def start(self, **options):
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="post", **options)
        self._controller.start()
        return self

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    @property
    def recipients(self):
        return [address for addresses, _ in self.received for address in addresses]

    @property
    def subjects(self):
        return [message["Subject"] for _, message in self.received]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.refuses_content:
            return "552 Too large"
        self.received.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"
