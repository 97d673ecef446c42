"""The navigation of a stream's pages."""

from typing import Any

from django import template

from dashboard.access import Role
from dashboard.navigation import navigation
from dashboard.page_state import PageState

register = template.Library()


@register.simple_tag(takes_context=True)
def stream_navigation(context: template.Context) -> dict[str, Any]:
    state, role = _state(context), getattr(context["request"], "role", Role.VIEWER)
    links = navigation(context["stream"].name, context.get("tab") or "", state, role)
    return links | {"carried": state.query_items}


@register.simple_tag(takes_context=True)
def state_query(context: template.Context, **parameters: object) -> str:
    """The end of a link that carries the state, with these parameters; None leaves one out."""
    return _state(context).query(**parameters)


@register.simple_tag(takes_context=True)
def live_query(context: template.Context) -> str:
    """The same for a link to a live shape, whose id means nothing in an analysis."""
    return _state(context).with_analysis(None).query()


def _state(context: template.Context) -> PageState:
    """That of the address, unless the view has given a `state` of its own."""
    return context.get("state") or PageState.read(context["request"].GET)
