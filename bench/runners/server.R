# Evaluates the lines that r.py sends. Arrays come and go as files of doubles.
for (package in commandArgs(TRUE)) suppressMessages(library(package, character.only = TRUE))

say <- function(word) {
  cat(word, "\n")
  flush(stdout())
}

read_array <- function(file, shape = NULL) {
  values <- readBin(file, "double", file.size(file) / 8)
  dim(values) <- shape
  values
}

# Only `call` is timed. `prepare` may add names to the data, and `numbers` sees the fit.
measure <- function(call, prepare, numbers, worth_repeating, budget) {
  prepared <- function(data) {
    data <- list2env(data, parent = globalenv())
    eval(prepare, data)
    data
  }
  seconds <- function() {
    start <- Sys.time()
    fit <<- eval(call, data)
    as.numeric(Sys.time() - start, units = "secs")
  }
  eval(call, prepared(miniature))
  data <- prepared(problem)
  say(Sys.getpid())
  before <- proc.time()
  times <- tryCatch(seconds(), finally = file.create("first"))
  if ((proc.time() - before)[["user.self"]] < worth_repeating) {
    while (sum(times[-1]) < budget) times <- c(times, seconds())
  }
  writeBin(c(min(times), as.numeric(eval(numbers, list(fit = fit), data))), "result")
}

in_child <- function(...) {
  outcome <- suppressWarnings(parallel::mccollect(parallel::mcparallel(measure(...))))[[1]]
  if (inherits(outcome, "try-error")) message(outcome)
  say("done")
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) eval(parse(text = line))
