"""Which places a run may connect to."""

from dataclasses import dataclass, replace

from ...agent.approvals import Approvals, Decision
from ...agent.effects import Effect
from ...agent.rules import verdict_on
from ...analyst.steps import NO_WAY_ROUND
from .addresses import Place, WebError, is_private, is_this_machine, resolve, said


class RefusedError(WebError):
    def __init__(self, decision: Decision) -> None:
        text = f"{decision.refusal or 'The user refused this.'} {NO_WAY_ROUND}"
        wish = f" She wrote this in its place:\n{decision.edited}" if decision.edited else ""
        super().__init__(text + wish, text)


def require(decision: Decision) -> None:
    if not decision.agrees:
        raise RefusedError(decision)


@dataclass(frozen=True)
class Route:
    """A connection goes to the addresses that were judged. The name may mean others by then."""

    addresses: list[str]
    proxy: str = ""


class Permits:
    """Serves one run, for which an answer holds: a page needs many connections."""

    def __init__(self, approvals: Approvals, privacy: str) -> None:
        self._approvals, self._is_local = approvals, privacy == "local"
        self._routes: dict[Place, Route] = {}
        self._refused: dict[Place, RefusedError] = {}
        self._agreed: set[Place] = set()

    @property
    def refusals(self) -> int:
        """How often the user has said no, or nothing."""
        return len(self._refused)

    def route(self, place: Place, wanted_for: str, *, may_ask: bool = True) -> Route:
        """`wanted_for` is what the user is shown, if she is asked."""
        if place in self._routes:
            return self._routes[place]
        # These come before the look-up, which itself tells others the name.
        if self._is_local and not is_this_machine(place.host):
            self.ask(place, wanted_for, "Privacy is local, and this leaves the machine.", may_ask)
        elif verdict_on(self._approvals.rules, "network", str(place), "allow") != "allow":
            self.ask(place, wanted_for, "Your rules ask about this address.", may_ask)
        route = Route(resolve(place.host), _proxy_for(place))
        if not route.addresses and not route.proxy:
            unknown = "could not be found. Check its spelling, and the network."
            raise WebError(f"The host {place.host} {unknown}", f"The host {unknown}")
        if not route.addresses:
            self.ask(place, wanted_for, "Only your proxy knows if this is private.", may_ask)
        elif private := next(filter(is_private, route.addresses), None):
            self.ask(place, wanted_for, f"{private} is a private address.", may_ask)
        self._routes[place] = route
        return route

    def ask(self, place: Place, wanted_for: str, why: str, may_ask: bool = True) -> None:
        if place in self._agreed:
            return
        if place in self._refused:
            raise self._refused[place]
        approvals, effects = self._approvals, [Effect("network", str(place))]
        require(approvals.denial(effects) or Decision())
        if self._is_local and not is_this_machine(place.host):
            approvals = replace(approvals, level="risky")  # Privacy outranks `--approve none`.
        if not may_ask:
            approvals = replace(approvals, dialogue=replace(approvals.dialogue, respondent=None))
        decision = approvals.of_effects(f"# {why}\n{wanted_for}", effects)
        if decision.agrees:
            return self._agreed.add(place)
        if not may_ask:
            raise said("The user was not asked, as she has just refused another address.")
        self._refused[place] = RefusedError(decision)
        raise self._refused[place]

    def route_to_her_own(self, place: Place) -> Route:
        """For an address in her settings, which only a rule can forbid."""
        require(self._approvals.denial([Effect("network", str(place))]) or Decision())
        return Route(resolve(place.host), _proxy_for(place))


def _proxy_for(place: Place) -> str:
    from requests.utils import get_environ_proxies, select_proxy

    if is_this_machine(place.host):
        return ""
    url = f"{'http' if place.port == 80 else 'https'}://{place}"
    proxy = select_proxy(url, get_environ_proxies(url)) or ""
    return proxy if "://" in proxy or not proxy else f"http://{proxy}"
