"""A real kube-apiserver and etcd on loopback. With no kubelet, they check and store objects but run nothing."""

import contextlib
import os
import secrets
import subprocess

from tests.support.commands import ended, eventually
from tests.support.tools import TOOLS, free_port

BIN = TOOLS / "kubernetes/bin"


@contextlib.contextmanager
def api_server(folder):
    """Gives a function that runs kubectl against it."""
    store, peers, port, token = f"http://127.0.0.1:{free_port()}", free_port(), free_port(), secrets.token_hex()
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
    etcd = f"""--data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls=http://127.0.0.1:{peers} --unsafe-no-fsync"""
    server = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens
        --service-cluster-ip-range=10.96.0.0/24
        --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test"""

    def kubectl(*args, stdin=None, check=True):
        access = [
            f"--server=https://127.0.0.1:{port}",
            f"--token={token}",
            "--certificate-authority=certs/apiserver.crt",
        ]
        environment = {**os.environ, "HOME": str(folder), "KUBECONFIG": str(folder / "none")}
        done = subprocess.run(
            [BIN / "kubectl", *access, *args], cwd=folder, env=environment, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    with (
        (folder / "log").open("w") as log,
        ended(subprocess.Popen([BIN / "etcd", *etcd.split()], cwd=folder, stderr=log)),
        ended(subprocess.Popen([BIN / "kube-apiserver", *server.split()], cwd=folder, stderr=log)),
    ):
        eventually(lambda: kubectl("get", "--raw=/readyz", check=False).returncode == 0)
        yield kubectl
