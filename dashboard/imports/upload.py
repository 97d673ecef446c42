"""One upload's page: how its files were read, the fields that change that, and Store."""

import shutil
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from dashboard.access import Role, gate, record
from dashboard.imports.forms import OptionsForm
from dashboard.imports.layouts import layout_file
from dashboard.imports.mapping import MappingForm
from metering.importing.formats.layout import Layout, Sample
from metering.importing.formats.options import FormatError, without_flags
from metering.importing.layouts import keep_layout
from metering.importing.receipt import Receipt
from metering.models import Stream, Upload
from workers.tasks.imports import nudge

_OF_COLUMNS = {"columns", "roles", "labels", "meter_column"}  # questions that the table answers
_OF_PLACE = ("sheet", "headings_line", "encoding", "layout")  # options that give other columns


class _UploadView:
    def __init__(self, request: HttpRequest, upload: Upload) -> None:
        self.request, self.upload, self.stream = request, upload, upload.stream
        self.samples = [Sample.from_json(each) for each in upload.samples]
        chosen = (s for s in self.samples if s.signature == request.GET.get("table"))
        self.sample = sample = next(chosen, next(iter(self.samples), None))
        data = request.POST if request.POST.get("action") == "check" else None
        recalled = {name: said for each in self.samples for name, said in each.recalled.items()}
        asked = tuple(upload.questions)
        self.form = OptionsForm(self.stream, data, recalled | upload.options, asked, sample)
        if upload.of_attributes:
            self.form = OptionsForm(self.stream, data, upload.options, ("meter_column",))
            self.form.fields = {"meter_column": self.form.fields["meter_column"]}
        self.mapping = MappingForm(sample, data) if sample and sample.layout.columns else None

    @property
    def unchanged(self) -> QuerySet[Upload]:
        """The upload, if it is idle and as the request's page showed it. So a second click, or a
        second tab, changes nothing."""
        shown = self.request.POST.get("revision", "")
        found = self.stream.uploads.filter(pk=self.upload.pk, revision=self.upload.revision)
        idle = found.exclude(state__in=(*Upload.BUSY, Upload.State.STORED))
        return idle if shown == str(self.upload.revision) else idle.none()

    def act(self, action: str) -> HttpResponseBase | None:
        """None if the page should be shown, with its fields' errors."""
        request, upload = self.request, self.upload
        if action == "discard":
            found = self.stream.uploads.filter(pk=upload.pk)
            if found.exclude(state__in=(*Upload.BUSY, Upload.State.STORED)).delete()[0]:
                shutil.rmtree(upload.folder, ignore_errors=True)
                return redirect("import", self.stream.name)
            self._explain()
        elif action == "store":
            previewed = self.unchanged.filter(state=Upload.State.PREVIEWED)
            if self._start(previewed, state=Upload.State.STORING):
                record(request, self.stream, "imported", ", ".join(upload.names))
        elif action == "keep":
            self._keep(request.POST.get("name", "").strip())
        elif action == "detect":
            self._start(self.unchanged, state=Upload.State.CHECKING, layouts={})
        elif self.form.is_valid() and (not self.mapping or self.mapping.is_valid()):
            self._start(self.unchanged, state=Upload.State.CHECKING, **self._settings())
        else:
            return None
        return redirect(request.get_full_path())

    def _start(self, uploads: QuerySet[Upload], **fields: Any) -> bool:
        if started := bool(uploads.update(**fields)):
            nudge(self.upload)
        else:
            self._explain()
        return started

    def _explain(self) -> None:
        """Say why a button did nothing."""
        state = self.upload.state
        if state == Upload.State.STORED:
            messages.warning(self.request, "Already stored. This is its receipt.")
        elif state == Upload.State.STORING:
            messages.warning(self.request, "Already being stored.")
        else:
            changed = (
                "This upload was previewed again, perhaps in another tab, so nothing was done."
            )
            messages.warning(self.request, f"{changed} This is the preview as it is now.")

    def _settings(self) -> dict[str, Any]:
        upload, options, layouts = self.upload, self.form.options(), dict(self.upload.layouts)
        if not (self.mapping and self.sample):
            return {"options": options}
        signature = self.sample.signature

        def changed(*names: str) -> bool:
            return any(options.get(name) != upload.options.get(name) for name in names)

        if changed(*_OF_PLACE, "each_column") or (
            changed("meter_column") and not self.mapping.has_changed()
        ):
            layouts.pop(signature, None)
        elif self.mapping.has_changed() or _OF_COLUMNS & {*upload.questions}:
            pinned = Layout.from_json(layouts[signature]) if signature in layouts else None
            layouts[signature] = self.mapping.layout(pinned).as_json()
            options = {
                name: value
                for name, value in options.items()
                if name not in ("meter_column", "each_column")
            }
        return {"options": options, "layouts": layouts}

    @property
    def settled(self) -> bool:
        """Whether the sample's layout is complete."""
        return bool(self.sample) and self.upload.state in (
            Upload.State.PREVIEWED,
            Upload.State.STORED,
        )

    def _keep(self, name: str) -> None:
        request = self.request
        if not (
            self.sample
            and self.settled
            and (self.unchanged or self.upload.state == Upload.State.STORED)
        ):
            return self._explain()
        try:
            messages.success(request, keep_layout(self.stream, name, self.sample.layout))
        except FormatError as error:
            return messages.error(request, str(error))
        return record(request, self.stream, "saved", f"the layout {name}")

    def context(self) -> dict[str, Any]:
        upload, form, receipt = self.upload, self.form, None
        if upload.receipt and not upload.of_attributes:
            receipt = Receipt(**upload.receipt)
            receipt.warnings = [*map(without_flags, receipt.warnings)]
        beside = {"columns": "each_column", "meter": "meter_from_name"}
        questions = [
            (
                problem,
                [form[n] for n in (name, beside.get(name)) if n and n in form.fields],
                name in _OF_COLUMNS,
            )
            for name, problem in upload.questions.items()
        ]
        asked = {field.name for _, fields, _ in questions for field in fields}
        return {
            "stream": self.stream,
            "tab": "import",
            "upload": upload,
            "busy": upload.state in Upload.BUSY,
            "receipt": receipt,
            "questions": questions,
            "fields": [field for field in form if field.name not in asked],
            "mapping": self.mapping,
            "samples": self.samples,
            "sample": self.sample,
            "settled": self.settled,
        }


@gate(Role.ANALYST)
def detail(request: HttpRequest, stream: Stream, pk: str) -> HttpResponseBase:
    if not (upload := stream.uploads.filter(pk=pk).first()):
        if not request.POST:
            raise Http404
        messages.warning(request, "That upload was discarded, so nothing of it is stored.")
        return redirect("import", stream.name)
    page = _UploadView(request, upload)
    if "layout" in request.GET and page.sample and page.settled:
        return layout_file(page.sample.layout, page.sample.kept_as)
    action = request.POST.get("action")
    if action and (response := page.act(action)):
        return response
    return render(request, "dashboard/imports/upload.html", page.context())
