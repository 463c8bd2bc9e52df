# Writes model_matrices.json. Run from this folder: Rscript model_matrices.R
library(splines)
set.seed(1)
n <- 18
d <- data.frame(
  y = rep(0:1, n / 2),
  x = round(rnorm(n), 2), z = round(runif(n, 1, 9), 1), year = sample(2005:2024, n),
  a = sample(rep(c("p", "q", "r"), n / 3)), b = sample(rep(c("u", "v"), n / 2)),
  k = sample(rep(c(2, 5, 10), n / 3)), flag = sample(rep(c(TRUE, FALSE), n / 2))
)
new <- transform(d[1:4, ], x = c(-9, -0.3, 0.4, 12), year = c(1990, 2010, 2015, 2050))

formulas <- c(
  "x + a", "a * b", "a:b", "a + a:b", "b + a:b", "x:a", "x * a", "a * x", "a / b", "a / x",
  "(a + b) / x", "a * b * x", "(a + b + x)^2", "(x + z + a + b)^3", "a * b - a", "a * b * x - a:b",
  "0 + a + b", "x + a - 1", "a:b - 1", "x:a + b + 0", "-1 + x + 1", "x:z + a + z", "b:a + a + b",
  "C(k)", "C(k) * x", "flag", "flag:x", "flag * a", "I(x > 0)", "I(x > 0 & a == 'p'):z",
  "I(!flag | z <= 4)", "I(a != 'q')", "I(-x^2 / z * 3 - 2^-z)", "I(flag * z)",
  "log(z) + log1p(z) + sqrt(z) + exp(x) + abs(x)", "scale(z)", "poly(x, 3)",
  "poly(year, 4)", "poly(x, 2, raw = TRUE)", "poly(x, 2):poly(z, 3)", "spline(x, 1)",
  "spline(x, 2)", "spline(x, df = 5)", "spline(year, 4)", "spline(log(z), 3)", "spline(x, 3) * a",
  "a:spline(x, 2):b", "x + offset(log(z))", ".", ". - x - a + x:b"
)
variables <- c("x", "z", "a", "b", "flag")
random_terms <- function(depth) {
  if (depth == 0) return(sample(variables, 1))
  operator <- sample(c("+", "+", ":", "*", "/"), 1)
  sprintf("(%s %s %s)", random_terms(depth - 1), operator, random_terms(sample(depth, 1) - 1))
}
formulas <- c(formulas, replicate(40, paste(random_terms(3), sample(c("", "", "- 1", "- a"), 1))))

C <- factor
spline <- ns
cases <- lapply(formulas, function(right) {
  frame <- model.frame(as.formula(paste("y ~", right)), d)
  terms <- delete.response(terms(frame))
  fresh <- model.frame(terms, new, xlev = .getXlevels(terms, frame))
  both <- rbind(model.matrix(terms(frame), frame), model.matrix(terms, fresh))
  # The columns times fixed weights: a summary that any wrong or misplaced cell changes.
  list(formula = right, intercept = attr(terms, "intercept") == 1, names = I(colnames(both)),
       digest = I(drop(sin(seq_len(nrow(both))) %*% both)))
})
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = 13)
writeLines(c(
  sprintf('{"data": %s,', jsonlite::toJSON(as.list(d))),
  sprintf('"new": %s,', jsonlite::toJSON(as.list(new))),
  '"cases": [', paste(lines, collapse = ",\n"), "]}"
), "model_matrices.json")
