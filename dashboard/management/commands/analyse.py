import json
import time
from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management import CommandError
from django.db.models.functions import Now

from clustering.models import Analysis
from dashboard.access import record
from dashboard.analyses.forms import AnalysisForm
from dashboard.analyses.summary import as_json
from dashboard.management.base import StreamCommand
from workers.models import Job
from workers.tasks.analyses import start

PATIENCE_SECONDS = 120  # with no worker at work; a new one may wait 90 s for Spark


class Command(StreamCommand):
    help = "Run MVC-Kmeans on a stream's stored days, and wait for its shapes or segments."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--kind", choices=["shapes", "segments"], help="cluster days (default) or meters")
        add("--clusters", type=int, metavar="K", help="default: sweep k, and take the best")
        add("--from", dest="first", type=date.fromisoformat, metavar="YYYY-MM-DD")
        add("--to", dest="last", type=date.fromisoformat, metavar="YYYY-MM-DD", help="included")
        add("--normalisation", help="sum, peak, zscore or none (default: the stream's)")
        add("--seed", type=int, help="default: 0")
        add("--json", action="store_true", help="print only JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        given = ("kind", "clusters", "first", "last", "normalisation", "seed")
        form = AnalysisForm({"stream": self.stream.pk} | {name: options[name] for name in given})
        if not form.is_valid():
            faults = (
                f"{field}: {' '.join(map(str, texts))}" for field, texts in form.errors.items()
            )
            raise CommandError(" ".join(faults))
        start(form.instance)
        record(None, self.stream, "started", f"analysis {form.instance.pk}")
        analysis = self.wait(form.instance.pk)
        if analysis.state != Analysis.State.DONE:
            raise CommandError(" ".join(analysis.message.split()) or f"{analysis} was cancelled.")
        result = as_json(analysis)
        if options["json"]:
            self.stdout.write(json.dumps(result))
            return
        points = "{meters:,} meters" if analysis.has_segments else "{profiles:,} profiles"
        heading = "Analysis {id}: " + points + ", k = {clusters}, SSE {sse:.6g}"
        self.stdout.write(heading.format(**result))
        for shape in result["shapes"]:
            self.stdout.write("{id:>4} {share:>6.1%}  {name}".format(**shape))
        if analysis.message:
            self.stdout.write(analysis.message)

    def wait(self, pk: int) -> Analysis:
        this, last_busy = Analysis.objects.filter(pk=pk), time.monotonic()
        try:
            while this.pending().exists():
                if Job.objects.filter(queue="analyses", leased_until__gt=Now()).exists():
                    last_busy = time.monotonic()
                elif time.monotonic() - last_busy > PATIENCE_SECONDS:
                    this.end(
                        Analysis.State.FAILED,
                        f"No worker took the analysis in {PATIENCE_SECONDS} seconds. "
                        "Start one with `gridclust up` or `gridclust work analyses`.",
                    )
                time.sleep(0.05)
        except KeyboardInterrupt:
            this.end(Analysis.State.CANCELLED)
        if analysis := this.first():
            return analysis
        raise CommandError(f"Analysis {pk} was deleted before it finished.")
