"""The page's fields for what `importfile` takes as options, and for a kept layout."""

from typing import Any

from django import forms

from metering.importing.formats.layout import SHARED, Layout, Sample
from metering.importing.formats.options import SETTINGS, FormatError, Options, Setting
from metering.importing.layouts import check_name
from metering.models import KeptLayout, Stream

_IN_THE_TABLE = ("columns", "roles", "labels")  # these are set above the file's own columns
_ONLY_IF_ASKED = ("meter_column", "each_column", "production", "long_steps")


def _field(name: str, setting: Setting, unset: str, choices: dict[str, str]) -> forms.Field:
    common: dict[str, Any] = {"label": setting.label, "required": False}
    if isinstance(getattr(Options(), name), bool):
        return forms.BooleanField(**common)
    if choices:
        return forms.ChoiceField(choices=[("", unset), *choices.items()], **common)
    if setting.limits:
        low, high = setting.limits
        number = forms.NumberInput({"placeholder": unset})
        return forms.IntegerField(min_value=low, max_value=high, widget=number, **common)
    return forms.CharField(max_length=128, widget=forms.TextInput({"placeholder": unset}), **common)


class OptionsForm(forms.Form):
    """`asked` names the open questions. Each empty field shows what `sample` has in its place."""

    def __init__(
        self,
        stream: Stream,
        data: Any = None,
        options: dict[str, Any] | None = None,
        asked: tuple[str, ...] = (),
        sample: Sample | None = None,
    ) -> None:
        super().__init__(data, initial=options, label_suffix="")
        kept = {name: name for name in stream.layouts.values_list("name", flat=True)}
        wanted = {*asked, *self.initial, *(data or ())}
        if "columns" in asked:
            wanted.add("each_column")
        if "meter" in asked:
            wanted.add("meter_from_name")
        for name, setting in SETTINGS.items():
            rare = name in _ONLY_IF_ASKED or isinstance(getattr(Options(), name), bool)
            if (
                name in _IN_THE_TABLE
                or (rare and name not in wanted)
                or (name == "layout" and not kept)
            ):
                continue
            unset = setting.unset
            if (
                sample
                and name in SHARED
                and name not in wanted
                and (used := getattr(sample.layout, name))
            ):
                source = "Layout" if sample.kept_as else "Detected"
                unset = f"{source}: {setting.choices.get(used, used)}"
            choices = kept if name == "layout" else setting.choices
            self.fields[name] = _field(name, setting, unset, choices)

    def options(self) -> dict[str, Any]:
        given = self.cleaned_data.items()
        return {
            name: value for name, value in given if value is not False and value not in (None, "")
        }


class LayoutForm(forms.Form):
    name = forms.CharField(max_length=KeptLayout.MAX_NAME)
    text = forms.CharField(
        label="Layout", widget=forms.Textarea({"rows": 24, "spellcheck": "false"})
    )

    def __init__(self, kept: KeptLayout, data: Any = None) -> None:
        text = Layout.from_json(kept.layout).as_text()
        super().__init__(data, initial={"name": kept.name, "text": text}, label_suffix="")
        self.kept = kept

    def clean_name(self) -> str:
        name, stream = self.cleaned_data["name"], self.kept.stream
        if name != self.kept.name:
            if stream.layouts.filter(name=name).exists():
                raise forms.ValidationError("Another layout has this name.")
            try:
                check_name(stream, name)
            except FormatError as error:
                raise forms.ValidationError(str(error)) from None
        return name

    def clean_text(self) -> Layout:
        try:
            return Layout.from_text(self.cleaned_data["text"])
        except FormatError as error:
            raise forms.ValidationError(str(error)) from None

    def save(self) -> None:
        self.kept.name = self.cleaned_data["name"]
        self.kept.layout = self.cleaned_data["text"].as_json()
        self.kept.save()
