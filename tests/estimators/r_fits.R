# Writes r_fits.json. Run from this folder: Rscript r_fits.R
# Needs glmnet, nnet, MASS, brglm2 and jsonlite.
suppressMessages({
  library(glmnet)
  library(brglm2)
})
births <- read.csv("../../examples/birthwt.csv")
n <- nrow(births)
x <- with(births, cbind(age = age / 10, lwt = lwt / 100, smoke, ptl, ht, ui))
raw <- as.matrix(births[, c("age", "lwt", "smoke", "ptl", "ht", "ui", "ftv")])
weight <- 1 + (seq_len(n) - 1) %% 4
shift <- log(births$age) / 2
race <- factor(births$race)
visits <- factor(pmin(births$ftv, 3))
tight <- glm.control(epsilon = 1e-14, maxit = 200)

# Each result is a matrix with a row for each linear predictor, and its intercept first.
rows <- function(values) unname(if (is.matrix(values)) values else t(values))

glm_fits <- list(
  plain = glm(births$low ~ raw, binomial, control = tight),
  weights = glm(births$low ~ raw, binomial, weights = weight, control = tight),
  offset = glm(births$low ~ raw, binomial, offset = shift, control = tight),
  both = glm(births$low ~ raw, binomial, weights = weight, offset = shift, control = tight),
  no_intercept = glm(births$low ~ 0 + raw, binomial, control = tight),
  aliased = glm(births$low ~ raw + I(raw[, 1] + raw[, 2]), binomial)
)

# glmnet minimises the mean loss plus lambda times the penalty, so C = 1 / (lambda * total weight).
# It also rescales penalty factors to a mean of 1.
net <- function(y, family, lambda, alpha, x_ = x, ...) {
  fit <- glmnet(x_, y, family, alpha = alpha, lambda = lambda, standardize = FALSE,
                thresh = 1e-22, maxit = 1e8, ...)
  stopifnot(length(fit$lambda) == length(lambda))
  found <- coef(fit)
  if (is.list(found)) found <- do.call(cbind, found)
  list(lambda = lambda, alpha = alpha, coefficients = rows(t(as.matrix(found))))
}
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 200)
factors <- c(0, 2, 1, 4, 0.5, 1)
lower <- c(-0.1, -Inf, 0, 0, -1, 0)
upper <- c(Inf, 0, 0.3, Inf, 1, 0.2)
low <- births$low
nets <- list(
  ridge = net(low, "binomial", 0.02, 0),
  lasso = net(low, "binomial", 0.02, 1),
  elastic_net = net(low, "binomial", 0.04, 0.4),
  weights = net(low, "binomial", 0.02, 0.7, weights = weight),
  offset = net(low, "binomial", 0.02, 0.7, offset = shift),
  no_intercept = net(low, "binomial", 0.02, 1, intercept = FALSE),
  factor = net(low, "binomial", 0.02, 0.7, penalty.factor = factors),
  limits = net(low, "binomial", 0.002, 0.5, lower.limits = lower, upper.limits = upper),
  multinomial_ridge = net(race, "multinomial", 0.02, 0),
  multinomial_lasso = net(race, "multinomial", 0.01, 1),
  multinomial_elastic_net = net(race, "multinomial", 0.02, 0.5, weights = weight),
  multinomial_factor = net(race, "multinomial", 0.01, 0.5, penalty.factor = factors + 0.5)
)

# More columns than rows, from a formula that the test repeats. The penalties are glmnet's own.
wide <- outer(1:40, 1:150, function(i, j) sin(i * i * j + j * j))
wide_y <- as.integer(wide[, 1] - wide[, 2] + wide[, 3] + cos(1:40) > 0)
lambdas <- glmnet(wide, wide_y, "binomial", nlambda = 12, standardize = FALSE)$lambda
path <- net(wide_y, "binomial", lambdas, 1, wide)
chosen <- which(path$coefficients != 0, arr.ind = TRUE)
path <- list(lambda = lambdas, row = chosen[, 1] - 1, column = chosen[, 2] - 1,
             value = path$coefficients[chosen])

multinomial <- function(...) {
  fit <- nnet::multinom(race ~ x, reltol = 1e-16, abstol = 0, maxit = 5000, trace = FALSE, ...)
  list(coefficients = rows(coef(fit)), probabilities = rows(fitted(fit)[1:3, ]))
}
ordinal <- function(fit) {
  list(slopes = unname(coef(fit)), thresholds = unname(fit$zeta),
       probabilities = rows(fitted(fit)[1:3, ]))
}
exact <- list(reltol = 1e-16, maxit = 5000)

# brglm2 can diverge from its default start.
firth <- function(y, x_, ...) {
  fit <- glm(y ~ x_, binomial, method = brglmFit, type = "AS_mean", start = numeric(ncol(x_) + 1),
             epsilon = 1e-12, maxit = 2000, ...)
  stopifnot(fit$converged)
  rows(coef(fit))
}
firth_multinomial <- function(y, x_) {
  fit <- brmultinom(y ~ x_, data.frame(y), type = "AS_mean", epsilon = 1e-11, maxit = 5000,
                    start = numeric((ncol(x_) + 1) * (nlevels(y) - 1)), slowit = 0.5)
  stopifnot(fit$converged)
  rows(coef(fit))
}
# Only one birth has ptl = 3, and petal length tells setosa from the other irises.
alone <- cbind(x, births$ptl == 3)
flowers <- as.matrix(iris[, 1:4])

stored <- list(
  glm = lapply(glm_fits, function(fit) rows(coef(fit))),
  glmnet = nets,
  path = path,
  nnet = list(plain = multinomial(), weights = multinomial(weights = weight)),
  polr = list(
    plain = ordinal(MASS::polr(visits ~ x, control = exact)),
    weights = ordinal(MASS::polr(visits ~ x, weights = weight, control = exact)),
    offset = ordinal(MASS::polr(visits ~ x + offset(shift), control = exact))
  ),
  brglm2 = list(
    plain = firth(low, x),
    weights = firth(low, x, weights = weight),
    offset = firth(low, x, offset = shift),
    one_row_level = firth(low, alone),
    setosa = firth(iris$Species == "setosa", flowers[, 3:4]),
    multinomial = firth_multinomial(race, x),
    multinomial_one_row_level = firth_multinomial(race, alone),
    irises = firth_multinomial(iris$Species, flowers[, 1:2])
  )
)
text <- jsonlite::toJSON(stored, auto_unbox = TRUE, digits = 10, na = "null", pretty = TRUE)
writeLines(text, "r_fits.json")
