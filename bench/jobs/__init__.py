"""Every benchmark job, defined once for the race and for asv."""

from . import inference, lasso, least_squares, likelihood, many, tables

JOBS = {
    job.name: job
    for module in (least_squares, lasso, inference, likelihood, many, tables)
    for job in module.jobs()
}
