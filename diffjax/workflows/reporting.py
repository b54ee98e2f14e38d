"""An earlier path of `diffjax.report`."""

from diffjax.workflows.report import report as report
