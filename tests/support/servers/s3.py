"""A SeaweedFS server on loopback, which speaks the S3 protocol. Import `s3` to use it as a fixture."""

import json
import os
import subprocess
import uuid

import botocore.config
import botocore.exceptions
import botocore.session
import pytest

from tests.support.commands import eventually
from tests.support.tools import TOOLS, free_port

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # A client without keys would ask the cloud's metadata service.

BUCKET, ACCESS_KEY, SECRET_KEY = "tailrace", "test-access-key", "test-secret-key"


class S3Server:
    """It keeps its ports and its data when it is stopped and started again."""

    def __init__(self, folder):
        self._folder, self._process = folder, None
        self._ports = {}
        for name in (f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")):
            while (port := free_port()) in self._ports.values():
                pass
            self._ports[name] = port
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.options = {"s3.endpoint": self.endpoint, "s3.access-key": ACCESS_KEY, "s3.secret-key": SECRET_KEY}
        """For a job's configuration, or for a table's WITH clause."""
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }
        self.client = botocore.session.Session().create_client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=botocore.config.Config(retries={"total_max_attempts": 1}),
        )
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        user = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))

    def start(self):
        flags = {
            **self._ports,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self._folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 2000,
            "volume.max": 64,
            "volume.preStopSeconds": 0,
            "s3": "true",
            "s3.config": "users.json",
            "s3.port.iceberg": 0,
        }
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                [TOOLS / "seaweedfs/bin/weed", "server", *(f"-{name}={value}" for name, value in flags.items())],
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        eventually(self._takes_writes)

    def stop(self):
        """As in a crash."""
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def new_folder(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"

    def paths(self, folder):
        """Of all objects in it, hidden ones too."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{_key(folder)}/")
        keys = (each["Key"] for page in pages for each in page.get("Contents", ()))
        return sorted(f"s3://{BUCKET}/{key}" for key in keys if not key.endswith("/"))

    def uploads(self, folder):
        """Those that are neither completed nor aborted."""
        return self.client.list_multipart_uploads(Bucket=BUCKET, Prefix=f"{_key(folder)}/").get("Uploads", [])

    def get(self, path):
        return self.client.get_object(Bucket=BUCKET, Key=_key(path))["Body"].read()

    def put(self, path, content):
        self.client.put_object(Bucket=BUCKET, Key=_key(path), Body=content)

    def _takes_writes(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            self.put(f"s3://{BUCKET}/ready", b"yes")
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return False
        return True


def _key(path):
    return path.removeprefix(f"s3://{BUCKET}/")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    try:
        server.start()
        yield server
    finally:
        server.stop()
