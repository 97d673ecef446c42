"""A stream's tabs, each with its pages."""

from typing import Any

from django.urls import reverse

from dashboard.access import Role
from dashboard.page_state import PageState

# A page is its route's name and its label. A tab leads to its first page.
TABS: dict[str, dict[str, str]] = {
    "Live": {"live": "Live"},
    "Shapes": {"shapes": "Shapes of days", "segments": "Segments of meters"},
    "Meters": {
        "meters": "All meters",
        "targets": "Demand response",
        "candidates": "Candidates",
    },
    "Planning": {
        "groups": "Groups",
        "tariffs": "Tariffs",
        "weather": "Weather",
        "report": "Report",
    },
    "Exceptions": {"exceptions": "Exceptions"},
    "Analyses": {"analyses": "Analyses"},
    "Import": {
        "import": "Readings and attributes",
        "import-history": "History",
        "import-weather": "Weather",
        "layouts": "Layouts",
        "tariff-import": "Tariff",
    },
    "Settings": {"stream-settings": "Settings"},
}
_LEAST_ROLES = {"Import": Role.ANALYST, "Settings": Role.MANAGER}


def navigation(stream_name: str, current: str, state: PageState, role: int) -> dict[str, Any]:
    """Links to the tabs, and to the pages of the current one. Each carries the state."""

    def link(page: str, label: str, *, chosen: bool) -> dict[str, Any]:
        url = reverse(page, args=[stream_name]) + state.query_for(page)
        return {"label": label, "url": url, "chosen": chosen}

    here = next((pages for pages in TABS.values() if current in pages), {})
    listed = state.list_choices and any(state.list_page in pages for pages in TABS.values())
    return {
        "tabs": [
            link(next(iter(pages)), label, chosen=pages is here)
            for label, pages in TABS.items()
            if pages and role >= _LEAST_ROLES.get(label, Role.VIEWER)
        ],
        "pages": [link(page, label, chosen=page == current) for page, label in here.items()],
        "back": link(state.list_page, "", chosen=False)["url"] if listed else None,
    }
