# Writes reference_fits.json. Run from this folder: Rscript reference_fits.R
library(splines)
births <- read.csv("../../examples/birthwt.csv")
births$visits <- factor(pmin(births$ftv, 2))
tight <- glm.control(epsilon = 1e-14, maxit = 200)
C <- factor
spline <- ns

record <- function(fit, estimate = coef(fit), error = sqrt(diag(vcov(fit))), ...) {
  list(estimate = unname(estimate), std_error = unname(error), ...,
       log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit))
}
binary <- function(formula, data = births) {
  # glm's errors come from the step before its last, so start again from the answer.
  start <- coef(glm(formula, binomial, data, control = tight))
  fit <- glm(formula, binomial, data, start = start, control = tight)
  record(fit, p_value = unname(coef(summary(fit))[, 4]),
         conf_low = unname(confint.default(fit)[, 1]), probability = unname(fitted(fit)[1:5]))
}
formulas <- c(
  "low ~ age + lwt + C(race) + smoke + ptl + ht + ui + ftv",
  "low ~ spline(age, 3) + C(race) * smoke",
  "low ~ poly(lwt, 2) * C(race) + offset(log(age) / 2)",
  "low ~ 0 + C(race) + scale(lwt)"
)
grouped <- aggregate(cbind(low, n = 1) ~ race + smoke, births, sum)

multinomial <- nnet::multinom(C(race) ~ scale(lwt) + smoke, births, reltol = 1e-16, maxit = 1000,
                              trace = FALSE)
ordinal <- MASS::polr(visits ~ scale(age) + C(race), births, Hess = TRUE,
                      control = list(reltol = 1e-16))
# Only one birth has ptl = 3, so that level separates the classes.
firth <- glm(low ~ lwt + C(ptl), binomial, births, method = brglm2::brglmFit, type = "AS_mean",
             start = numeric(5), epsilon = 1e-12, maxit = 500)

jsonlite::write_json(list(
  binary = sapply(formulas, function(text) binary(as.formula(text)), simplify = FALSE),
  trials = binary(cbind(low, n - low) ~ C(race) + smoke, grouped[order(grouped$race), ]),
  multinomial = record(multinomial, c(t(coef(multinomial))),
                       probability = unname(fitted(multinomial)[1, ])),
  ordinal = record(ordinal, c(coef(ordinal), ordinal$zeta),
                   probability = unname(fitted(ordinal)[1, ])),
  firth = record(firth)
), "reference_fits.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
