"""Every benchmark job, defined once for the race and for asv."""

from . import families, inference, lasso, least_squares, likelihood, many, tables

JOBS = {
    job.name: job
    for module in (least_squares, lasso, inference, likelihood, families, many, tables)
    for job in module.jobs()
}
