# Fits glmnet to the arrays that outside.py wrote in the working folder, and times the fit alone.
suppressMessages(library(glmnet))
words <- commandArgs(TRUE)
keys <- as.list(setNames(as.numeric(words[c(FALSE, TRUE)]), words[c(TRUE, FALSE)]))
numbers <- function(name) readBin(name, "double", file.size(name) / 8)

X <- if (file.exists("indptr")) {
  Matrix::sparseMatrix(i = numbers("indices") + 1, p = numbers("indptr"), x = numbers("X"),
                       dims = c(keys$n, keys$d))
} else matrix(numbers("X"), keys$n)
y <- numbers("y")

family <- if (keys$classes) "binomial" else if (is.null(keys$counts)) "gaussian" else "poisson"
forks <- keys$threads > 1 && requireNamespace("doMC", quietly = TRUE)
if (forks) doMC::registerDoMC(keys$threads)
fit <- function(X, y) as.numeric(coef(cv.glmnet(
  X, y, family = family, alpha = keys$l1_ratio,
  nfolds = 5, nlambda = keys$count, lambda.min.ratio = keys$depth, parallel = forks),
  s = "lambda.min"))

set.seed(0)
invisible(fit(matrix(rnorm(500), 100), rep(0:1, 50)))  # R loads a package's code on first use
started <- Sys.time()
weights <- fit(X, y)
seconds <- as.numeric(Sys.time() - started, units = "secs")
writeBin(c(seconds, weights), "answer")
