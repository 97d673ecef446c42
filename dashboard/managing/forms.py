"""The forms for a stream and for a token, which the dashboard, the admin and commands share."""

from typing import Any

from django import forms
from django.core.validators import slug_re
from django.utils import timezone
from django.utils.choices import CallableChoiceIterator
from django.utils.text import slugify

from metering.localtime import zone_names
from metering.models import Stream, Token


def _zones() -> list[tuple[str, str]]:
    return [(zone, zone) for zone in ("", *sorted(zone_names()))]


class StreamForm(forms.ModelForm):
    name = forms.CharField(
        max_length=Stream._meta.get_field("name").max_length,
        help_text="It is part of the stream's addresses: letters, digits, - and _.",
    )

    class Meta:
        model = Stream
        fields = ["name", "description", "country", "clusters", *Stream.FIXED_FIELDS]
        labels = {
            "timezone": "Time zone",
            "clusters": "Shapes",
            "slots": "Points in a day's profile",
            "half_life_days": "Half-life in days",
        }
        widgets = {"timezone": forms.Select(choices=CallableChoiceIterator(_zones))}

    def clean_name(self) -> str:
        if not slug_re.fullmatch(name := self.cleaned_data["name"]):
            raise forms.ValidationError(
                "A name is part of the stream's addresses, so it can hold only the letters a to z, "
                f"digits, - and _, as in {slugify(name) or 'north-feeder'}."
            )
        return name


class TokenForm(forms.ModelForm):
    """Validate and save it in one transaction."""

    use = forms.ChoiceField(
        label="It may",
        choices=[("send", "Send readings"), ("read", "Read every table")],
        required=False,
    )
    label = forms.CharField(
        max_length=Token._meta.get_field("label").max_length, help_text="Who or what will hold it."
    )

    class Meta:
        model = Token
        fields = ["label", "expires_at"]

    def clean_expires_at(self) -> Any:
        if (expiry := self.cleaned_data["expires_at"]) and expiry <= timezone.now():
            raise forms.ValidationError("That time has passed.")
        return expiry

    def clean(self) -> None:
        """A label names one token, so a form that is sent twice makes one."""
        stream = self.cleaned_data.get("stream")
        stream_id = stream.pk if stream else self.instance.stream_id
        list(Stream.objects.select_for_update(no_key=True).filter(pk=stream_id))
        label = self.cleaned_data.get("label")
        if Token.objects.filter(stream=stream_id, label=label).exists():
            self.add_error(
                "label",
                f"There is already a token labelled “{label}”. A secret is shown once: "
                "if that one's is lost, revoke it and make another.",
            )

    def issue(self) -> tuple[Token, str]:
        wanted, read = self.instance, self.cleaned_data["use"] == "read"
        return Token.objects.issue(
            wanted.stream, wanted.label, read=read, expires_at=wanted.expires_at
        )


def changes(form: forms.ModelForm) -> str:
    """What a valid form changes, for the audit trail."""
    return "; ".join(
        f"{name} from “{form.initial.get(name) or ''}” to “{form.cleaned_data[name] or ''}”"
        for name in form.changed_data
    )
