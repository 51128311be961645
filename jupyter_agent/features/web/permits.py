"""Which hosts and ports a run may connect to."""

from dataclasses import dataclass, replace

from ...agent.approvals import Approvals, Decision
from ...agent.effects import Effect
from ...agent.rules import verdict_on
from ...analyst.steps import NO_WORKAROUND
from ...base.errors import UsageError
from ...base.network import Proxy, is_this_machine, proxy_for
from .addresses import Endpoint, WebError, is_private, resolve, safe_error


class RefusedError(WebError):
    def __init__(self, decision: Decision) -> None:
        text = f"{decision.refusal or 'The user refused this.'} {NO_WORKAROUND}"
        wish = f" The user wrote this instead:\n{decision.edited}" if decision.edited else ""
        super().__init__(text + wish, text)


def require(decision: Decision) -> None:
    if not decision.agrees:
        raise RefusedError(decision)


@dataclass(frozen=True)
class Route:
    """A connection goes to the addresses that were checked, as the name's may change."""

    addresses: list[str]
    proxy: Proxy | None = None


class Permits:
    """The user's answers last for one run, because a page needs many connections."""

    def __init__(self, approvals: Approvals, privacy: str) -> None:
        self._approvals, self._is_local = approvals, privacy == "local"
        self._routes: dict[Endpoint, Route] = {}
        self._refused: dict[Endpoint, RefusedError] = {}
        self._agreed: set[Endpoint] = set()

    @property
    def refusals(self) -> int:
        """How often the user has refused or not answered."""
        return len(self._refused)

    def route(self, endpoint: Endpoint, wanted_for: str, *, may_ask: bool = True) -> Route:
        """`wanted_for` is what the user is shown, if there is a question."""
        if endpoint in self._routes:
            return self._routes[endpoint]
        # These come before the look-up, which itself sends the name out.
        if self._is_local and not is_this_machine(endpoint.host):
            self.ask(
                endpoint, wanted_for, "Privacy is local, and this leaves the machine.", may_ask
            )
        elif verdict_on(self._approvals.rules, "network", str(endpoint), "allow") != "allow":
            self.ask(endpoint, wanted_for, "Your rules ask about this address.", may_ask)
        route = Route(resolve(endpoint.host), _proxy_for(endpoint))
        if not route.addresses and not route.proxy:
            unknown = "could not be found. Check its spelling, and the network."
            raise WebError(f"The host {endpoint.host} {unknown}", f"The host {unknown}")
        if not route.addresses:
            self.ask(endpoint, wanted_for, "Only your proxy knows if this is private.", may_ask)
        elif private := next(filter(is_private, route.addresses), None):
            self.ask(endpoint, wanted_for, f"{private} is a private address.", may_ask)
        self._routes[endpoint] = route
        return route

    def ask(self, endpoint: Endpoint, wanted_for: str, why: str, may_ask: bool = True) -> None:
        if endpoint in self._agreed:
            return
        if endpoint in self._refused:
            raise self._refused[endpoint]
        approvals, effects = self._approvals, [Effect("network", str(endpoint))]
        require(approvals.denial(effects) or Decision())
        if self._is_local and not is_this_machine(endpoint.host):
            approvals = replace(approvals, level="risky")  # Privacy outranks `--approve none`.
        if not may_ask:
            approvals = replace(approvals, dialogue=replace(approvals.dialogue, respondent=None))
        decision = approvals.of_effects(f"# {why}\n{wanted_for}", effects)
        if decision.agrees:
            return self._agreed.add(endpoint)
        if not may_ask:
            raise safe_error("The user was not asked, after just refusing another address.")
        self._refused[endpoint] = RefusedError(decision)
        raise self._refused[endpoint]

    def route_to_configured(self, endpoint: Endpoint) -> Route:
        """For an address in the user's settings, which only a rule can forbid."""
        require(self._approvals.denial([Effect("network", str(endpoint))]) or Decision())
        return Route(resolve(endpoint.host), _proxy_for(endpoint))


def _proxy_for(endpoint: Endpoint) -> Proxy | None:
    try:
        return proxy_for(f"{'http' if endpoint.port == 80 else 'https'}://{endpoint}")
    except UsageError as error:
        raise safe_error(str(error)) from None
