"""nginx on loopback, ending TLS in front of one server."""

import socket
import subprocess
import time
from contextlib import contextmanager

import trustme

from corellium_eval.team._programs import find_program
from tests.support.needs import need

CONFIGURATION = """
daemon off;
master_process off;
user root root;  # The default group may not exist. Without workers, no user is changed.
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        location / {{
            proxy_pass {upstream};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
        }}
    }}
}}
"""


@contextmanager
def tls_proxy(folder, port, upstream):
    """Gives the file of the authority that vouches for `localhost`."""
    need(nginx := find_program("nginx"), "nginx is neither in TEST_SERVICES nor on PATH")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, upstream=upstream))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as child:
        try:
            while not is_listening(port):
                assert child.poll() is None, "nginx did not start."
                time.sleep(0.01)
            yield folder / "ca.pem"
        finally:
            child.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
