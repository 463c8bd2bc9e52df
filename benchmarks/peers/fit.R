# Usage: Rscript fit.R glmnet|MASS TOLERANCE, in a folder of vectors written by programs.py.
# Writes "result": seconds, CPU seconds, peak extra bytes, then the estimates.
package <- commandArgs(TRUE)[1]
tolerance <- as.numeric(commandArgs(TRUE)[2])
suppressMessages(library(package, character.only = TRUE))

read_vector <- function(name) readBin(name, "double", file.size(name) / 8)
peak_memory <- function() {
  1024 * as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
}

y <- read_vector("y")
X <- if (file.exists("starts")) {
  starts <- read_vector("starts")
  sparseMatrix(read_vector("rows"), p = starts, x = read_vector("values"), index1 = FALSE,
               dims = c(length(y), length(starts) - 1))
} else {
  matrix(read_vector("values"), length(y))
}

if (package == "glmnet") {
  penalties <- read_vector("penalties")
  glmnet.control(fdev = 0, devmax = 1)
  fit <- function(X, y) {
    glmnet(X, y, "binomial", lambda = penalties, standardize = FALSE, thresh = tolerance)
  }
  estimates <- function(model) as.vector(coef(model))
} else {
  fit <- function(X, y) polr(factor(y) ~ X, control = list(reltol = tolerance, maxit = 1000))
  estimates <- function(model) c(coef(model), model$zeta)
}

warm_up <- seq(1, length(y), length.out = min(length(y), 500))
invisible(fit(X[warm_up, 1:10], y[warm_up]))
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- peak_memory()
took <- system.time(model <- fit(X, y))
measured <- c(took[["elapsed"]], took[["user.self"]] + took[["sys.self"]], peak_memory() - before)
writeBin(unname(c(measured, estimates(model))), "result")
