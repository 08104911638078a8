"""What all runs of one server share."""

from corellium_bridge._access import Caller
from corellium_bridge.artifacts import store_for
from corellium_bridge.audit import AuditLog
from corellium_bridge.audit._chain import Chain
from corellium_bridge.audit._ledger import Journal
from corellium_bridge.calls._resolve import Resolver
from corellium_bridge.config import BridgeSettings
from corellium_bridge.conversation._execution import Execution
from corellium_bridge.policy import Grant
from corellium_bridge.session import Session
from corellium_bridge.upstream import Upstream
from corellium_bridge.upstream._downloads import Downloader
from corellium_spec.model import Catalog


class Bridge:
    def __init__(
        self,
        catalog: Catalog,
        upstream: Upstream,
        downloader: Downloader,
        settings: BridgeSettings,
        chain: Chain | None = None,
    ) -> None:
        """With a `chain`, audit records go there and not to the log's file."""
        self.chain = chain
        self.upstream = upstream
        self.downloader = downloader
        self.settings = settings
        self.resolver = Resolver(catalog, settings.limits)
        self.audit = AuditLog(settings.audit_log)
        self.artifacts = store_for(upstream.tenant, settings)
        self.members: dict[str, list[str]] = {}
        """The names under each `corellium.api.<tag>`."""
        for operation in catalog.operations:
            self.members.setdefault(operation.tag, []).append(operation.name)
        self.aliases = " ".join(alias for each in catalog.operations for alias in each.aliases).encode()

    def begin(self, grant: Grant, caller: Caller | None = None, journal: Journal | None = None) -> Execution:
        """A script's run, on this caller's token and under this caller's ceiling. Close it afterwards."""
        return Execution(Session(self, grant, caller, journal))

    def open_session(self, grant: Grant) -> Session:
        """For calls that no script makes."""
        session = Session(self, grant)
        session.ledger.begin()
        return session

    async def aclose(self) -> None:
        await self.upstream.aclose()
