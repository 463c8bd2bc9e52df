# Writes reference_figures.json. Run from this folder: Rscript reference_figures.R
suppressMessages({library(pROC); library(rms); library(survey); library(survival)})
tight <- glm.control(epsilon = 1e-14, maxit = 200)
logistic <- function(formula, ...) {
  # glm's errors come from the step before its last, so start again from the answer.
  start <- coef(glm(formula, binomial, ..., control = tight))
  glm(formula, binomial, ..., start = start, control = tight)
}
average_precision <- function(y, p) mean(sapply(p[y == 1], function(cut) mean(y[p >= cut])))

binary <- function(y, lp) {
  y <- as.numeric(y)
  lp <- round(unname(lp), 11)  # equal rows must tie
  p <- plogis(lp)
  curve <- roc(y, lp, direction = "<", levels = 0:1)
  rms <- val.prob(logit = lp, y = y, pl = FALSE)
  line <- logistic(y ~ lp)
  shift <- logistic(y ~ offset(lp))
  at_half <- coords(curve, 0, ret = c("accuracy", "sensitivity", "specificity", "ppv", "npv"))
  c(list(auc = auc(curve)[1], auc_interval = ci.auc(curve, method = "delong")[c(1, 3)],
         average_precision = average_precision(y, lp), log_loss = -mean(dbinom(y, 1, p, log = TRUE)),
         brier = rms[["Brier"]], calibration_slope = rms[["Slope"]],
         calibration_intercept = coef(shift)[[1]], slope_interval = confint.default(line)[2, ],
         intercept_interval = confint.default(shift)[1, ], confusion = unclass(table(y, factor(lp >= 0, c(FALSE, TRUE))))),
    as.list(at_half))
}
several <- function(y, p) {
  own <- outer(as.integer(y), seq_len(ncol(p)), "==")
  list(log_loss = -mean(log(p[own])), brier = mean(rowSums((p - own)^2)),
       accuracy = mean(max.col(p, "first") == as.integer(y)))
}
repeated <- function(data, times) data[rep(seq_len(nrow(data)), times), ]
out <- list()

pima <- logistic(type ~ npreg + glu + bmi + ped + age, MASS::Pima.tr)
test <- transform(MASS::Pima.te, y = as.numeric(type == "Yes"), lp = predict(pima, MASS::Pima.te))
out$pima <- binary(test$y, test$lp)
tenth <- floor(10 * (rank(test$lp) - 0.5) / nrow(test))
out$pima_groups <- do.call(rbind, lapply(split(test, tenth), function(rows) c(
  nrow(rows), mean(plogis(rows$lp)), mean(rows$y),
  prop.test(sum(rows$y), nrow(rows), correct = FALSE)$conf.int)))
curve <- roc(test$y, test$lp, direction = "<", levels = 0:1)
out$pima_roc <- list(false = rev(1 - curve$specificities), true = rev(curve$sensitivities))

births <- logistic(low ~ lwt + factor(race) + smoke, MASS::birthwt)
out$birthwt <- binary(births$y, predict(births))
infertility <- logistic(case ~ spontaneous + induced, infert)  # heavily tied
out$infert <- binary(infert$case, predict(infertility))
cancer <- with(esoph, rbind(repeated(cbind(esoph, y = 1), ncases), repeated(cbind(esoph, y = 0), ncontrols)))
out$esoph <- binary(cancer$y, predict(logistic(y ~ alcgp + tobgp, cancer)))

# survival's variance is the infinitesimal jackknife, which lacks the factor G / (G - 1).
designed <- function(rows, cluster, weight) {
  rows <- transform(rows, lp = round(lp, 11), cluster = cluster, weight = weight / mean(weight))
  index <- concordance(y ~ lp, rows, weights = weight, cluster = cluster)
  groups <- length(unique(cluster))
  design <- svydesign(~cluster, weights = ~weight, data = rows)
  wald <- function(formula) {
    start <- coef(svyglm(formula, design, family = quasibinomial, control = tight))
    fit <- svyglm(formula, design, family = quasibinomial, start = start, control = tight)
    tail(confint.default(fit), 1)[1, ]
  }
  list(auc = index$concordance,
       auc_interval = index$concordance + qnorm(c(0.025, 0.975)) * sqrt(index$var * groups / (groups - 1)),
       slope_interval = wald(y ~ lp), intercept_interval = wald(y ~ offset(lp)))
}
early <- logistic(y ~ trt + week, subset(MASS::bacteria, week < 6))
rows <- transform(MASS::bacteria, y = as.numeric(y == "y"), lp = predict(early, MASS::bacteria))
out$bacteria <- designed(rows, rows$ID, rep(1, nrow(rows)))
out$pima_survey <- designed(test, seq_len(nrow(test)), test$age)

odd <- seq(1, 150, 2)
flowers <- nnet::multinom(Species ~ Sepal.Length, iris[odd, ], reltol = 1e-16, maxit = 5000, trace = FALSE)
p <- predict(flowers, iris[-odd, ], "probs")
y <- iris$Species[-odd]
choices <- data.frame(row = rep(seq_along(y), 3), class = factor(rep(1:3, each = length(y))), z = log(c(p)))
choices$chosen <- as.integer(choices$class) == as.integer(y)
slope <- clogit(chosen ~ z + class + strata(row), choices, control = coxph.control(eps = 1e-11))
out$iris <- c(several(y, p), list(
  auc = multiclass.roc(y, round(p, 11))$auc[1], calibration_slope = coef(slope)[["z"]],
  by_class = lapply(1:3, function(k) binary(as.integer(y) == k, qlogis(p[, k])))))

ordinal <- function(fit, rows, y) {
  lp <- round(predict(fit, rows), 11)
  above <- predict(fit, rows, type = "fitted")
  index <- Hmisc::rcorr.cens(lp, as.integer(y))
  c(several(y, predict(fit, rows, type = "fitted.ind")), list(
    auc = index[["C Index"]],
    auc_interval = index[["C Index"]] + qnorm(c(0.025, 0.975)) * index[["S.D."]] / 2,
    calibration_slope = coef(lrm(y ~ lp, eps = 1e-12, maxit = 50))[["lp"]],
    by_class = lapply(seq_len(ncol(above)), function(k) binary(as.integer(y) > k, qlogis(above[, k])))))
}
liver <- subset(pbc, !is.na(stage))
stages <- lrm(stage ~ age + albumin + bili, subset(liver, id <= 200), eps = 1e-12, maxit = 50, x = TRUE, y = TRUE)
later <- subset(liver, id > 200)
out$pbc <- ordinal(stages, later, factor(later$stage))
tenants <- repeated(MASS::housing, MASS::housing$Freq)
out$housing <- ordinal(lrm(Sat ~ Infl + Type + Cont, tenants, eps = 1e-12, maxit = 50), tenants, tenants$Sat)

# validate() draws nothing but its resamples, so the same seed gives them back: a digit for each row.
validated <- function(fit, B) {
  set.seed(1)
  table <- validate(fit, B = B)
  stopifnot(all(table[, "n"] == B))
  set.seed(1)
  n <- length(fit$y)
  draws <- replicate(B, tabulate(sample(n, replace = TRUE), n))
  stopifnot(max(draws) < 10)
  columns <- c("index.orig", "training", "test", "index.corrected")
  list(draws = apply(draws, 2, paste, collapse = ""), auc = (table["Dxy", columns] + 1) / 2,
       brier = table["B", columns], calibration_slope = table["Slope", columns])
}
out$validate_pima <- validated(lrm(type ~ npreg + glu + bmi + ped + age, MASS::Pima.tr, eps = 1e-12, x = TRUE, y = TRUE), 20)
out$validate_pbc <- validated(stages, 8)[c("draws", "calibration_slope")]

jsonlite::write_json(out, "reference_figures.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
