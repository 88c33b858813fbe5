"""A port that stands for servers: to spread a program's connections over them, or to alter what they send."""
import contextlib
import itertools
import socket
import threading


def pass_on(source: socket.socket, target: socket.socket) -> None:
    while data := source.recv(65536):
        target.sendall(data)


def _carry(copy, source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        copy(source, target)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def dealing_connections(nodes, carry_answers=pass_on):
    """Yields a port whose first connection goes to the first node, the second to the second, and so on."""
    def deal():
        with contextlib.suppress(OSError):
            for node in itertools.cycle(nodes):
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", node.port))
                for copy, source, target in (pass_on, *ends), (carry_answers, *ends[::-1]):
                    sockets.enter_context(source).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_carry, args=(copy, source, target), daemon=True).start()

    with contextlib.ExitStack() as sockets:
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        sockets.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=deal, daemon=True).start()
        yield listener.getsockname()[1]
