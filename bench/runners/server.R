# Evaluates the lines that r.py sends. Arrays come and go as files of doubles.
suppressMessages(library(glmnet))

say <- function(word) {
  cat(word, "\n")
  flush(stdout())
}

read_problem <- function() {
  read <- function(name) readBin(name, "double", file.size(name) / 8)
  X <- read("X")
  if (file.size("rows") > 0) {
    X <- sparseMatrix(
      i = read("rows"), p = read("starts"), x = X, dims = read("shape"), index1 = FALSE
    )
  } else {
    dim(X) <- read("shape")
  }
  list(X = X, y = read("y"), alphas = read("alphas"), C = read("C"))
}

# The coefficients of a fit, taken outside the timing.
numbers_of <- function(fit) {
  if (inherits(fit, "cv.glmnet")) {
    return(c(fit$lambda.min, as.vector(coef(fit, s = "lambda.min"))[-1]))
  }
  c(nrow(fit$beta), as.vector(as.matrix(coef(fit))))
}

measure <- function(call, worth_repeating, budget) {
  seconds <- function() {
    start <- Sys.time()
    fit <<- eval(call, problem)
    as.numeric(Sys.time() - start, units = "secs")
  }
  eval(call, miniature)
  say(Sys.getpid())
  before <- proc.time()
  times <- tryCatch(seconds(), finally = file.create("first"))
  if ((proc.time() - before)[["user.self"]] < worth_repeating) {
    while (sum(times[-1]) < budget) times <- c(times, seconds())
  }
  writeBin(c(min(times), numbers_of(fit)), "result")
}

in_child <- function(...) {
  outcome <- suppressWarnings(parallel::mccollect(parallel::mcparallel(measure(...))))[[1]]
  if (inherits(outcome, "try-error")) message(outcome)
  say("done")
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) eval(parse(text = line))
