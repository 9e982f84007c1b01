"""SeaweedFS, the S3 server of the tests. It idles for a quarter of a minute before it takes data."""

import itertools
import json
import os
import secrets

# Its parts find each other by sockets in /tmp that are named by port alone. So whatever their addresses and network
# namespaces, they would join the server of another test process, or one that a killed run left.
PORTS = dict(zip(("master", "volume", "filer", "s3"), itertools.count(11000 + os.getpid() % 2000 * 4)))
# It may list, read, write and delete in `bucket`, and nothing else. Its secret is that of the other key.
NARROW_KEY = "key-for-one-bucket"


def prepare(directory, address):
    """Returns the arguments of `weed`, which is to run in `directory`, and the options of an rclone remote for it."""
    secret = secrets.token_hex()
    user = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": secret}], "actions": ["Admin"]}
    key = {"accessKey": NARROW_KEY, "secretKey": secret}
    narrow = {"name": "narrow", "credentials": [key], "actions": ["List:bucket", "Read:bucket", "Write:bucket"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [user, narrow]}))
    words = ["server", f"-dir={directory}", f"-ip={address}", f"-ip.bind={address}", "-master.telemetry=false"]
    words += ["-master.volumeSizeLimitMB=1024", "-master.raftHashicorp", "-master.electionTimeout=1s"]
    words += [*(f"-{part}.port={port}" for part, port in PORTS.items()), "-volume.max=100", "-filer.localSocket=filer"]
    words += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3"]
    remote = {"type": "s3", "provider": "SeaweedFS", "endpoint": f"http://{address}:{PORTS['s3']}"}
    return words, {**remote, "access_key_id": "test", "secret_access_key": secret}
