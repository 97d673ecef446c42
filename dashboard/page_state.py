"""What follows a person from page to page: the span, the filters and the chosen list.

It is all in the address, so a bookmark, a second tab and going back each have their own.
"""

from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import parse_qsl, urlencode

from django.http import QueryDict

from reports.filters import filter_parameters

QueryItems = tuple[tuple[str, str], ...]
LIST = "list"  # as in list=meters?sort=-peak_kw&top=50


@dataclass(frozen=True)
class PageState:
    """The chosen list is the last table that was narrowed or sorted, with those choices."""

    filter: QueryItems = ()  # the parameters of `ReportFilter`, the span among them
    list_page: str = ""  # the name of the chosen list's route
    list_choices: QueryItems = ()

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        page, _, choices = query.get(LIST, "").partition("?")
        return cls(tuple(filter_parameters(query)), page, tuple(parse_qsl(choices)))

    def at_list(self, page: str, choices: QueryDict) -> Self:
        """The state on a list's own page, which has these parameters besides the filter."""
        pairs = tuple((name, each) for name, values in choices.lists() for each in values if each)
        if pairs or page == self.list_page:
            return replace(self, list_page=page, list_choices=pairs)
        return self

    def with_analysis(self, analysis: int | None) -> Self:
        """Scored against other shapes. The list is dropped, as it may name shapes of these."""
        if self.get("analysis") == str(analysis or ""):
            return self
        kept = tuple(pair for pair in self.filter if pair[0] not in ("analysis", "span"))
        return type(self)((("analysis", str(analysis)), *kept) if analysis else kept)

    def without_list(self) -> Self:
        return type(self)(self.filter)

    def get(self, name: str) -> str:
        return dict(self.filter).get(name, "")

    @property
    def query_items(self) -> QueryItems:
        """As a form's hidden fields."""
        if not self.list_choices:
            return self.filter
        return (*self.filter, (LIST, f"{self.list_page}?{urlencode(self.list_choices)}"))

    def query(self, **parameters: object) -> str:
        """With "?", unless empty. These parameters replace its own, and None leaves one out."""
        kept = [pair for pair in self.query_items if pair[0] not in parameters]
        given = [(name, value) for name, value in parameters.items() if value is not None]
        query = urlencode(kept + given, doseq=True)
        return query and f"?{query}"

    def query_for(self, page: str) -> str:
        """For a tab or a way back: the chosen list's page opens as it was left."""
        if page == self.list_page:
            return type(self)(self.filter + self.list_choices).query()
        return self.query()
