import contextlib
import socket
import threading

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from tailrace.common import network
from tailrace.common.addresses import TcpAddress, own_host_towards
from tailrace.common.errors import TailraceError
from tailrace.common.network import Network, Refused, Unreachable, bound_address, receive, receive_headed, send
from tests.support import nuisances
from tests.support.commands import eventually
from tests.support.tools import free_port

SECRET = "the secret of this cluster"
LOOPBACK = "tcp://127.0.0.1:0"
KINDS = {"control": (zmq.ROUTER, zmq.DEALER), "data": (zmq.PULL, zmq.PUSH)}
OURS = Network(SECRET)


@pytest.fixture(params=["tcp", "ipc"])
def place(request, tmp_path_factory):
    return LOOPBACK if request.param == "tcp" else f"ipc://{tmp_path_factory.mktemp('s')}/a#b"


def next_words(listener):
    assert listener.poll(30_000)
    return listener.recv_multipart()[-1]


def no_secret(kind, address):
    return zmq.Context.instance().socket(kind)


def keys_of_its_own(kind, address):
    caller = no_secret(kind, address)
    caller.curve_serverkey = zmq.curve_keypair()[0]
    caller.curve_publickey, caller.curve_secretkey = zmq.curve_keypair()
    return caller


def only_the_public_key(kind, address):
    """CURVE alone would let this one in."""
    caller = keys_of_its_own(kind, address)
    caller.curve_serverkey = OURS._listener_keys("")[0]
    return caller


def wrong_secret(kind, address):
    return Network("another secret")._caller(kind, address, reconnect=False)


def other_version(kind, address):
    return Network(SECRET, "tailrace 0.0.1 on Python 3.11")._caller(kind, address, reconnect=False)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stranger", [no_secret, keys_of_its_own, only_the_public_key, wrong_secret, other_version])
def test_a_listener_hears_only_its_own_cluster(place, kind, stranger):
    listening, calling = KINDS[kind]
    with OURS.listen(listening, place) as listener, stranger(calling, place) as caller:
        address = bound_address(listener)
        caller.linger = 0
        with caller.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED) as events:
            caller.connect(address)
            with contextlib.suppress(zmq.Again):
                caller.send(b"stranger", zmq.NOBLOCK)
            assert recv_monitor_message(events)["event"] == zmq.EVENT_DISCONNECTED
            caller.disable_monitor()
        with OURS.connect(calling, address) as member:
            send(member, b"member")
            assert next_words(listener) == b"member"
            assert not listener.poll(0)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_sent_to_a_listener_that_lacks_the_secret(kind):
    listening, calling = KINDS[kind]
    with zmq.Context.instance().socket(listening) as impostor:
        impostor.curve_server = True
        impostor.curve_secretkey = zmq.curve_keypair()[1]
        impostor.bind(LOOPBACK)
        line = OURS.dial(bound_address(impostor), calling)
        with contextlib.suppress(zmq.Again):
            send(line.socket, b"rows")
        eventually(line.is_broken)
        line.close()
        assert not impostor.poll(0)


def test_neither_rows_nor_the_secret_can_be_read_on_the_way():
    with OURS.listen(zmq.PULL, LOOPBACK) as listener, nuisances.Relay(bound_address(listener)) as relay:
        with OURS.connect(zmq.PUSH, relay.address) as sender:
            send(sender, b"a row " * 100)
            assert next_words(listener) == b"a row " * 100
        assert len(relay.seen) > 600
        assert b"a row" not in relay.seen
        assert SECRET.encode() not in relay.seen


def test_a_refusal_says_why(place):
    with OURS.listen(zmq.ROUTER, place) as listener:
        address = bound_address(listener)
        Network(SECRET).check(address, 30)
        with pytest.raises(Refused, match="the secret is wrong"):
            Network("another secret").check(address, 30)
        with pytest.raises(Refused, match=r"another version of tailrace or Python.\n  This is tailrace 9 on Python 4"):
            Network(SECRET, "tailrace 9 on Python 4").check(address, 30)


def test_a_line_holds_until_its_listener_ends(place):
    with OURS.listen(zmq.PULL, place) as listener:
        line = OURS.dial(bound_address(listener))
        send(line.socket, b"rows")
        assert next_words(listener) == b"rows"
        assert not line.is_broken()
    eventually(line.is_broken)
    line.close()


def test_every_release_gives_a_listener_the_same_key():
    assert OURS._listener_keys("")[0] == b"Z&dEJD?aYPI*lUwSv*n1Fc*cG@/j13KpB$%2^zcR"


def test_what_is_no_job_manager_is_not_taken_for_a_refusal():
    with pytest.raises(Unreachable, match=r"No job manager answers at 127.0.0.1:\d+: Connection refused"):
        OURS.check(f"tcp://127.0.0.1:{free_port()}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        threading.Thread(target=lambda: server.accept()[0].close()).start()  # As a proxy does with nothing behind it.
        with pytest.raises(Unreachable, match="is not a job manager"):
            OURS.check(address, 30)
        with pytest.raises(Unreachable, match="timed out"):
            OURS.check(address, 0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_garbage_neither_gets_through_nor_disturbs_a_member(place, kind):
    listening, calling = KINDS[kind]
    with OURS.listen(listening, place) as listener, OURS.connect(calling, bound_address(listener)) as early:
        send(early, b"before")
        assert next_words(listener) == b"before"
        with nuisances.pestered(bound_address(listener)), OURS.connect(calling, bound_address(listener)) as late:
            for member in (early, late):
                send(member, b"after")
                assert next_words(listener) == b"after"


def test_an_oversized_frame_is_refused_at_its_first_bytes(monkeypatch):
    monkeypatch.setattr(network, "_HANDSHAKE_MS", 600_000)
    with OURS.listen(zmq.PULL, LOOPBACK) as listener, nuisances.plain_connection(bound_address(listener)) as stranger:
        stranger.sendall(nuisances.greeting(b"CURVE") + nuisances.long_frame(2**20 + 1))
        nuisances.hear_out(stranger)


def test_a_handshake_that_stalls_is_ended(monkeypatch):
    monkeypatch.setattr(network, "_HANDSHAKE_MS", 50)
    with OURS.listen(zmq.PULL, LOOPBACK) as listener, nuisances.plain_connection(bound_address(listener)) as stranger:
        stranger.sendall(b"\xff")
        nuisances.hear_out(stranger)


@pytest.mark.parametrize("size", [0, 2**20 - 64, 2**20 - 63, 2**20, 3 * 2**20 + 1])
def test_a_message_of_any_size_goes_there_and_back(size):
    body = (bytes(range(251)) * (size // 251 + 1))[:size]
    with OURS.listen(zmq.ROUTER, LOOPBACK) as server, OURS.connect(zmq.DEALER, bound_address(server)) as client:
        send(client, body)
        assert server.poll(30_000)
        sender, received = receive_headed(server)
        send(server, received, sender)
        assert client.poll(30_000)
        assert receive(client) == body


def test_a_listener_takes_the_first_free_port_of_a_range():
    with OURS.listen(zmq.PULL, LOOPBACK) as first:
        (port,) = TcpAddress.parse(bound_address(first)).ports
        with pytest.raises(TailraceError, match=f"Cannot listen on localhost:{port}: Address already in use"):
            OURS.listen(zmq.PULL, f"tcp://localhost:{port}")
        with OURS.listen(zmq.PULL, f"tcp://localhost:{port}-{port + 50}") as second:
            host, (taken,) = TcpAddress.parse(bound_address(second))
            assert host == "127.0.0.1"
            assert port < taken <= port + 50


@pytest.mark.parametrize("text", ["a-b.example:1", "10.0.0.5:6123", "[::1]:65535", "0.0.0.0:6200-6299"])
def test_an_address_is_read(text):
    assert str(TcpAddress.parse(text)) == str(TcpAddress.parse(f"tcp://{text}")) == f"tcp://{text}"


@pytest.mark.parametrize("text", ["", "host", ":1", "host:65536", "host:2-1", "a..b:1", "a:1;b:2", "http://a:1", "a:١"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(TailraceError, match="Write HOST:PORT"):
        TcpAddress.parse(text)


def test_a_job_manager_on_loopback_is_reached_from_loopback():
    assert own_host_towards("tcp://localhost:6123") == "127.0.0.1"
