# Fit all two-way margins with loglin. Arguments: input, output, tolerance and shape.
arguments <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(arguments[-(1:3)])
counts <- array(readBin(arguments[1], "double", prod(shape)), rev(shape))
margins <- combn(length(shape), 2, simplify = FALSE)
eps <- as.numeric(arguments[3]) * sum(counts) / max(shape)^2
time <- system.time(fit <- loglin(counts, margins, fit = TRUE, eps = eps, iter = 9999, print = FALSE))
writeBin(as.vector(fit$fit), arguments[2])
cat(time[["elapsed"]])
