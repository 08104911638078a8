"""nginx on the cluster's network: TLS in front of the servers that pods call, and an ingress's stand-in."""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from corellium_eval.team._programs import find_program
from tests.support.cluster import wait_until

CONFIGURATION = """
daemon off;
master_process off;
user root root;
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
        listen {host}:{port} {tls};
        location / {{
            proxy_pass {upstream};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header Connection close;
            proxy_buffering off;
            proxy_read_timeout 3600;
        }}
    }}
}}
"""


@contextmanager
def proxy(host, upstream, *, port=0, authority=None):
    """Gives its URL. Each request gets a connection of its own, and so the Service's next choice of a pod."""
    with tempfile.TemporaryDirectory() as name, socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((host, port))
        folder, port, tls = Path(name), holder.getsockname()[1], ""
        if authority:
            authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
            tls = "ssl; ssl_certificate tls.pem; ssl_certificate_key tls.pem"
        settings = CONFIGURATION.format(host=host, port=port, tls=tls, upstream=upstream)
        (folder / "nginx.conf").write_text(settings)
        with subprocess.Popen(
            [find_program("nginx"), "-p", name, "-c", "nginx.conf", "-e", "stderr"]
        ) as nginx:
            try:
                wait_until(lambda: is_listening(host, port))
                yield f"{'https' if authority else 'http'}://{host}:{port}"
            finally:
                nginx.kill()


def is_listening(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
